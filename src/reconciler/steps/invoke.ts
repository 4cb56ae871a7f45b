import { type Outcome, unknown } from '../../invoke/outcome.ts';
import { pause } from '../../kube/pause.ts';
import { callsTo } from '../agent-calls.ts';
import { decidingPod, isJobOver, isLeaving, isReady, isUp, lifeOf } from '../pods.ts';
import { endingOf } from '../result-check.ts';
import { type Progress, type Run, startRun, stopRun } from '../run.ts';
import { timeOf } from '../status.ts';
import { type Ending, failure, hasOpenTask, type Moment, type Next } from '../step.ts';
import { TASK_ALTERED, taskOf } from '../task.ts';
import type { Pod } from '../workload-types.ts';
import type { World } from '../world.ts';
import { jobLost, podFailure } from './job.ts';
import type { Sighting } from './observe.ts';
import { holdsRevoked } from './revocation.ts';

const PROBE_MS = { first: 50, last: 2000, quiet: 3000 };
/** A broken connection is noticed before the kubelet reports what broke it. */
const KUBELET_LAG_MS = 4000;
const RESEND_MS = 1000;

const reachablePod = ({ pods }: Sighting) => pods.findLast((pod) => isReady(pod) && pod.status?.podIP);

function probe(moment: Moment, pod: Pod, world: World): void {
  startRun(world, moment.request, { purpose: 'probe', life: lifeOf(pod) }, async (signal, report) => {
    for (let delay = PROBE_MS.first; ; delay = Math.min(delay * 1.3, PROBE_MS.last)) {
      const trouble = await callsTo(pod, moment, world).probe(signal);
      if (!trouble) return { reachable: true };
      // Most agents need a moment to listen, which is not worth a word.
      if (Date.now() - moment.now > PROBE_MS.quiet) report({ trouble });
      await pause(delay, signal);
      signal.throwIfAborted();
    }
  });
}

function runTask(
  { request }: Moment,
  { pod, attempt }: { pod: Pod; attempt?: number },
  world: World,
  call: (signal: AbortSignal, onTask: (taskId: string) => void) => Promise<Outcome>,
): void {
  startRun(
    world,
    request,
    { purpose: 'task', life: lifeOf(pod), attempt },
    async (signal, report): Promise<Progress> => {
      const outcome = await call(signal, (taskId) => report({ taskId }));
      if (outcome.kind === 'unknown') await pause(KUBELET_LAG_MS, signal);
      if (outcome.kind === 'undelivered') await pause(RESEND_MS, signal);
      return { outcome };
    },
  );
}

/** Waits until the agent answers, stores `Invoking`, and only then sends the task. */
function send(moment: Moment, seen: Sighting, world: World): Next {
  const { request, status, manifest, now } = moment;
  if (manifest.workloadType === 'job') {
    const last = decidingPod(seen.workload, seen.pods, manifest.task?.retries ?? 0);
    if (last) return { end: podFailure(moment, last) };
    if (isJobOver(seen.workload)) return { end: jobLost(seen.workload) };
  }
  const pod = reachablePod(seen);
  if (!pod || holdsRevoked(moment)) {
    stopRun(world, request);
    return {};
  }
  const { run } = world.memories.of(request);
  if (run?.purpose !== 'probe' || run.life !== lifeOf(pod) || run.outcome) probe(moment, pod, world);
  else if (run.reachable) {
    run.sending = !world.draining.aborted;
    if (!run.sending) return {};
    const task = taskOf(moment);
    if (!task) return { end: { ...TASK_ALTERED, ofTask: true } };
    const { attempts = 0, startedAt = timeOf(now) } = status.execution ?? {};
    return {
      change: { execution: { phase: 'Invoking', attempts: attempts + 1, startedAt, taskId: undefined } },
      afterSave: () =>
        runTask(moment, { pod, attempt: attempts + 1 }, world, (signal, onTask) =>
          callsTo(pod, moment, world).send(task, signal, onTask),
        ),
    };
  }
  return {};
}

/** A failed attempt ends the task, unless the request has asked for more. */
function attemptEnded({ status, manifest }: Moment, end: Ending): Next {
  const again = end.phase === 'Failed' && (status.execution?.attempts ?? 1) <= (manifest.task?.retries ?? 0);
  return again ? { change: { execution: { phase: 'Pending', error: end.message } } } : { end };
}

/** `Invoking` was stored by another process, or by this one without its hearing so. The task may be anywhere. */
function recover(moment: Moment, seen: Sighting, world: World): Next {
  const { taskId, attempts: attempt } = moment.status.execution ?? {};
  const pod = seen.pods.findLast((each) => isUp(each) && each.status?.podIP);
  const resume = pod && callsTo(pod, moment, world).resume;
  if (resume && taskId) {
    runTask(moment, { pod, attempt }, world, (signal, onTask) => resume(taskId, signal, onTask));
    return {};
  }
  const lost = unknown(
    'The reconciler restarted while the task was under way, and cannot learn what became of it.',
  );
  return attemptEnded(moment, endingOf(moment.admitted, lost));
}

function follow(moment: Moment, { pods }: Sighting, run: Run): Next {
  const { status, admitted, manifest } = moment;
  const { outcome, taskId = status.execution?.taskId } = run;
  if (outcome?.kind === 'undelivered')
    return { change: { execution: { phase: 'Pending', attempts: (status.execution?.attempts ?? 1) - 1 } } };
  if (outcome) return attemptEnded(moment, endingOf(admitted, outcome));

  const pod = pods.find(({ metadata }) => run.life.startsWith(`${metadata.uid ?? ''}/`));
  if (!pod || isLeaving(pod))
    return attemptEnded(moment, {
      ...failure('PodLost', 'The pod was deleted while it had the task.'),
      ofTask: true,
    });
  if (!isUp(pod) || lifeOf(pod) !== run.life) return attemptEnded(moment, podFailure(moment, pod));
  return taskId || manifest.protocol !== 'a2a' ? { change: { execution: { phase: 'Running', taskId } } } : {};
}

/** Runs a task that is sent to an agent: over A2A, ACP, or exec in a Sandbox. */
export function invoke(moment: Moment, seen: Sighting, world: World): Next {
  const { request, status } = moment;
  if (!hasOpenTask(status)) return {};
  if (status.execution?.phase === 'Pending') return send(moment, seen, world);
  const { run } = world.memories.of(request);
  const isOurs = run?.purpose === 'task' && run.attempt === status.execution?.attempts;
  return isOurs ? follow(moment, seen, run) : recover(moment, seen, world);
}

/** Tells an agent that goes on running that nobody waits for its task any more. */
export function abandonTask(moment: Moment, world: World): void {
  const { request, status } = moment;
  const { run } = world.memories.of(request);
  const taskId = run?.taskId ?? status.execution?.taskId;
  const pod = world.workloads.podsOf(request.metadata).find((each) => lifeOf(each) === run?.life);
  if (pod && taskId && !run?.outcome) void callsTo(pod, moment, world).cancel?.(taskId, world.signal);
  stopRun(world, request);
}
