import type { StoredRequest } from '../api/request.ts';
import { type Outcome, type Trouble, unknown } from '../invoke/outcome.ts';
import type { World } from './world.ts';

export interface Progress {
  /** Why a probe has not passed yet. */
  trouble?: Trouble;
  /** A probe has passed. */
  reachable?: boolean;
  taskId?: string;
  outcome?: Outcome;
}

/** Work that takes as long as an agent likes, and so is kept out of the queue. It reports, and never writes status. */
export interface Run extends Progress {
  purpose: 'probe' | 'task' | 'output';
  /** The start of a container that it is about. */
  life: string;
  /** Of a probe that has passed: `Invoking` is being stored, and the task is sent as soon as it is. */
  sending?: boolean;
  /** Of a task. Another leader may have made a later one. */
  attempt?: number;
  stop: () => void;
}

type Work = (signal: AbortSignal, report: (progress: Progress) => void) => Promise<Progress>;

export function stoppable(): { signal: AbortSignal; stop: () => void } {
  const controller = new AbortController();
  return { signal: controller.signal, stop: () => controller.abort() };
}

/** Takes the place of the request's earlier run. The request is woken whenever there is news. */
export function startRun(
  world: World,
  request: StoredRequest,
  about: Pick<Run, 'purpose' | 'life' | 'attempt'>,
  work: Work,
): void {
  const memory = world.memories.of(request);
  world.signal.throwIfAborted();
  const { signal, stop } = stoppable();
  const run: Run = { ...about, stop };
  const report = (progress: Progress) => {
    if (signal.aborted) return;
    Object.assign(run, progress);
    world.wake(request);
  };
  memory.run?.stop();
  memory.run = run;
  void work(signal, report)
    .catch((error: unknown) => ({ outcome: unknown('The call to the agent broke off.', error) }))
    .then(report);
}

export function stopRun(world: World, request: StoredRequest): void {
  const memory = world.memories.of(request);
  memory.run?.stop();
  memory.log?.stop();
  memory.run = memory.log = undefined;
}
