import { type Outcome, unknown } from '../../invoke/outcome.ts';
import { readPodOutput } from '../../invoke/pod-output.ts';
import { pause } from '../../kube/pause.ts';
import { CONTAINER } from '../../materialize/layout.ts';
import { told, whyStopped } from '../causes.ts';
import { containerOf, decidingPod, exitOf, isJobOver, isUp, jobFailure, lifeOf } from '../pods.ts';
import { endingOf } from '../result-check.ts';
import { startRun } from '../run.ts';
import { type Ending, failure, type Moment, type Next } from '../step.ts';
import type { Pod, Workload } from '../workload-types.ts';
import type { World } from '../world.ts';
import { overdue } from './deadlines.ts';
import type { Sighting } from './observe.ts';

/** Between tries to read a log. */
const PAUSES_MS = [200, 500, 1000, 2000, 4000, 8000];

async function readOutput({ client }: World, pod: Pod, signal: AbortSignal): Promise<Outcome> {
  const { namespace = '', name } = pod.metadata;
  for (let tries = 0; ; tries++) {
    try {
      return {
        kind: 'completed',
        answer: await readPodOutput(client, { namespace, name, container: CONTAINER }, signal),
      };
    } catch (error) {
      const milliseconds = PAUSES_MS[tries];
      if (milliseconds === undefined || signal.aborted)
        return unknown('The task has ended, and its output cannot be read.', error);
      await pause(milliseconds, signal);
    }
  }
}

export function podFailure({ manifest }: Moment, pod: Pod): Ending {
  const cause = whyStopped(pod);
  return { ...failure(cause.reason, told(cause, manifest.task?.sensitive)), ofTask: true };
}

/** The end of a Job that has no pod left to tell of it. */
export function jobLost(moment: Moment, job: Workload): Ending {
  const { reason, message = '' } = jobFailure(job) ?? {};
  const late = reason === 'DeadlineExceeded' && overdue(moment).end;
  if (late) return late;
  return reason
    ? failure('PodLost', `The Job failed, and its pod is gone (${reason}). ${message}`.trim())
    : failure(
        'OutcomeUnknown',
        'The Job has ended, and its pod was removed before its output could be read.',
      );
}

/** Follows a Job whose own process is the task. Kubernetes does the retrying. */
export function followJob(moment: Moment, { workload: job, pods }: Sighting, world: World): Next {
  const { request, status, admitted, manifest } = moment;
  const { task } = manifest;
  const attempts = Math.max(
    status.execution?.attempts ?? 1,
    pods.length,
    (job.status?.failed ?? 0) + Number(pods.some(isUp)),
  );
  const change = task && { execution: { attempts, ...(pods.some(isUp) && { phase: 'Running' as const }) } };

  const pod = decidingPod(job, pods, task?.retries ?? 0);
  if (!pod) return { change, ...(isJobOver(job) && { end: jobLost(moment, job) }) };
  const succeeded = exitOf(pod) === 'succeeded';
  if (!succeeded && jobFailure(job)?.reason === 'DeadlineExceeded')
    return { change, end: jobLost(moment, job) };
  if (!succeeded && (!task || !containerOf(pod)?.state?.terminated))
    return { change, end: podFailure(moment, pod) };
  if (!task) return { end: { phase: 'Completed', reason: 'Completed', message: 'The Job has completed.' } };

  const { run } = world.memories.of(request);
  if (run?.life !== lifeOf(pod)) {
    const about = { purpose: 'output', life: lifeOf(pod) } as const;
    startRun(world, request, about, async (signal) => ({ outcome: await readOutput(world, pod, signal) }));
    return { change };
  }
  if (!run.outcome) return { change };
  if (succeeded) return { change, end: endingOf(admitted, run.outcome) };
  const answer = run.outcome.kind === 'completed' ? run.outcome.answer : undefined;
  return { change, end: { ...podFailure(moment, pod), answer } };
}
