import { type Outcome, unknown } from '../../invoke/outcome.ts';
import { followPodOutput, readPodOutput } from '../../invoke/pod-output.ts';
import { pause } from '../../kube/pause.ts';
import { CONTAINER } from '../../materialize/layout.ts';
import { told, whyStopped } from '../causes.ts';
import {
  containerOf,
  decidingPod,
  exitOf,
  isCutShort,
  isJobOver,
  isUp,
  jobFailure,
  lifeOf,
} from '../pods.ts';
import { endingOf } from '../result-check.ts';
import { startRun, stoppable } from '../run.ts';
import { type Ending, failure, type Moment, type Next } from '../step.ts';
import type { Pod, Workload } from '../workload-types.ts';
import type { World } from '../world.ts';
import { overdue } from './deadlines.ts';
import type { Sighting } from './observe.ts';

/** Between tries to read a log. */
const PAUSES_MS = [200, 500, 1000, 2000, 4000, 8000];
/** How much sooner a Job's deadline can come than Remit's: it counts from a whole second, on another clock. */
const EARLY_MS = 5000;

const agentIn = ({ metadata: { namespace = '', name } }: Pod) => ({ namespace, name, container: CONTAINER });

function followLog({ request }: Moment, pod: Pod, world: World): void {
  const memory = world.memories.of(request);
  if (memory.log?.life === lifeOf(pod)) return;
  memory.log?.stop();
  const { signal, stop } = stoppable();
  memory.log = { life: lifeOf(pod), followed: followPodOutput(world.client, agentIn(pod), signal), stop };
}

async function readOutput(
  { request }: Moment,
  pod: Pod,
  world: World,
  signal: AbortSignal,
): Promise<Outcome> {
  const { log } = world.memories.of(request);
  const followed = log?.life === lifeOf(pod) ? log.followed : undefined;
  for (let tries = 0; ; tries++) {
    try {
      return { kind: 'completed', answer: await readPodOutput(world.client, agentIn(pod), signal, followed) };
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

/** The timeout of a Job that Kubernetes has stopped first. An answer that has arrived still counts. */
export function jobTimedOut(moment: Moment, { workload, pods }: Sighting, world: World): Ending | undefined {
  const answered = world.memories.of(moment.request).run?.outcome?.kind === 'completed';
  if (answered || !isCutShort(workload, pods, moment.now)) return undefined;
  return overdue({ ...moment, now: moment.now + EARLY_MS }).end;
}

/** The end of a Job that has no pod left to tell of it. */
export function jobLost(job: Workload): Ending {
  const { reason, message = '' } = jobFailure(job) ?? {};
  return reason
    ? failure('PodLost', `The Job failed, and its pod is gone (${reason}). ${message}`.trim())
    : failure(
        'OutcomeUnknown',
        'The Job has ended, and its pod was removed before its output could be read.',
      );
}

/** The end of a Job by its deciding pod. Undefined while that pod's output is being read. */
function verdict(moment: Moment, job: Workload, pod: Pod, world: World): Ending | undefined {
  const { request, admitted, manifest } = moment;
  const succeeded = exitOf(pod) === 'succeeded';
  if (!succeeded && jobFailure(job)?.reason === 'DeadlineExceeded') return jobLost(job);
  if (!succeeded && (!manifest.task || !containerOf(pod)?.state?.terminated)) return podFailure(moment, pod);
  if (!manifest.task) return { phase: 'Completed', reason: 'Completed', message: 'The Job has completed.' };

  const { run } = world.memories.of(request);
  if (run?.life !== lifeOf(pod)) {
    const about = { purpose: 'output', life: lifeOf(pod) } as const;
    startRun(world, request, about, async (signal) => ({
      outcome: await readOutput(moment, pod, world, signal),
    }));
    return undefined;
  }
  if (!run.outcome) return undefined;
  if (succeeded) return endingOf(admitted, run.outcome);
  return {
    ...podFailure(moment, pod),
    answer: run.outcome.kind === 'completed' ? run.outcome.answer : undefined,
  };
}

/** Follows a Job whose own process is the task. Kubernetes does the retrying. */
export function followJob(moment: Moment, { workload: job, pods }: Sighting, world: World): Next {
  const {
    status,
    manifest: { task },
  } = moment;
  const deciding = decidingPod(job, pods, task?.retries ?? 0);
  const lost = isJobOver(job) ? jobLost(job) : undefined;
  const end = deciding ? verdict(moment, job, deciding, world) : lost;
  if (!task) return { end };

  if (!deciding && job.spec?.suspend && status.execution?.phase === 'Running')
    return { end: failure('PodLost', 'The Job was suspended, and resuming it would run the task again.') };

  const running = pods.findLast(isUp);
  if (running) followLog(moment, running, world);
  const attempts = Math.max(
    status.execution?.attempts ?? 1,
    pods.length,
    (job.status?.failed ?? 0) + (running ? 1 : 0),
  );
  return { change: { execution: { attempts, ...(running && { phase: 'Running' }) } }, end };
}
