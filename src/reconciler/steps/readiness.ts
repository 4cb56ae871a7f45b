import { type Cause, told, whyNotReady } from '../causes.ts';
import { exitOf, isLeaving, isReady, isUp, isOver } from '../pods.ts';
import { no, yes } from '../status.ts';
import { failure, hasOpenTask, type Moment, type Next, runsByItself } from '../step.ts';
import type { World } from '../world.ts';
import type { Sighting } from './observe.ts';

/** A pod without a probe is ready before its agent listens, so an agent that is being probed is not ready yet. */
function obstacle({ request }: Moment, { workload, pods }: Sighting, world: World): Cause | undefined {
  if (pods.some(isReady)) {
    const { run } = world.memories.of(request);
    return run?.purpose === 'probe' && run.trouble && !run.reachable
      ? { reason: 'AgentNotAnswering', ...run.trouble }
      : undefined;
  }
  const pod = pods.findLast((each) => !isLeaving(each) && !isOver(each));
  return whyNotReady(workload, pod, world.workloads.warningAbout(pod ?? workload));
}

/** Keeps the condition Ready true to the pods, and gives up on a task whose pod cannot start. */
export function readiness(moment: Moment, seen: Sighting, world: World): Next {
  const { status, manifest, now } = moment;
  const { workload, pods } = seen;
  const newest = pods.at(-1);
  // Its end is about to be reported.
  if (manifest.workloadType === 'job' && newest && exitOf(newest)) return {};

  const cause = obstacle(moment, seen, world);
  const started = runsByItself(manifest) ? pods.some(isUp) : !cause;
  const phase = started ? 'Running' : status.phase;
  if (!cause) return { change: { phase, conditions: { Ready: yes('Ready', 'The agent is running.') } } };

  const message = told(cause, manifest.task?.sensitive);
  const change = { phase, conditions: { Ready: no(cause.reason, message) } };
  const taskWaits = status.execution?.phase === 'Pending' || (hasOpenTask(status) && phase !== 'Running');
  if (cause.patienceMs === undefined || !taskWaits) return { change };
  const giveUpAt = Date.parse((newest ?? workload).metadata.creationTimestamp ?? '') + cause.patienceMs;
  return now < giveUpAt ? { change, wakeAt: giveUpAt } : { change, end: failure(cause.reason, message) };
}
