import { printable, shorten } from '../api/text.ts';
import type { Trouble } from '../invoke/outcome.ts';
import { conditionIn, containerOf } from './pods.ts';
import type { ContainerStatus, KubeEvent, Pod, Termination, Workload } from './workload-types.ts';

/** Why an agent does not run. `detail` may be the agent's own words. */
export interface Cause extends Trouble {
  reason: string;
  /** How long after its pod's creation a task gives up over this. Absent: it waits for its timeout. */
  patienceMs?: number;
}

const STARTING: Cause = { reason: 'Starting', message: 'Waiting for the pod to start.' };

/** Enough for a registry's hiccup, or for a Secret that is applied just after the request. */
const BROKEN_MS = 120_000;
const HOPELESS = new Set(['InvalidImageName', 'ErrImageNeverPull']);
const ON_ITS_WAY = new Set(['ContainerCreating', 'PodInitializing']);

export const told = ({ message, detail }: Trouble, sensitive = false): string =>
  detail && !sensitive ? `${message} ${detail}` : message;

/** Names the API server's refusal to create something. */
export function refusalCause(message: string): Cause {
  if (/exceeded quota|unknown for quota/.test(message)) return { reason: 'QuotaExceeded', message };
  if (message.includes('violates PodSecurity'))
    return { reason: 'PodSecurityViolation', message, patienceMs: BROKEN_MS };
  return { reason: 'CreateFailed', message };
}

function terminationCause(name: string, { exitCode, reason, message = '' }: Termination): Cause {
  if (reason === 'OOMKilled')
    return {
      reason,
      message: `The container ${name} ran out of memory (OOMKilled). Raise agent.resources.limits.memory.`,
    };
  const detail = shorten(printable(message.trim().slice(-500).toWellFormed()), 1000);
  return { reason: 'TaskFailed', message: `The container ${name} exited with status ${exitCode}.`, detail };
}

/** Why the agent's process has stopped. */
export function whyStopped(pod: Pod): Cause {
  const { reason, message, initContainerStatuses = [] } = pod.status ?? {};
  const disruption = conditionIn(pod, 'DisruptionTarget');
  if (reason ?? disruption)
    return {
      reason: 'PodLost',
      message:
        `The pod was stopped (${reason ?? disruption?.reason ?? ''}). ${message ?? disruption?.message ?? ''}`.trim(),
    };
  const failedInit = initContainerStatuses.find(({ state }) => state?.terminated?.exitCode);
  const container = failedInit ?? containerOf(pod);
  const ended = container?.state?.terminated ?? container?.lastState?.terminated;
  if (container && ended) return terminationCause(container.name, ended);
  return { reason: 'TaskFailed', message: 'The pod has ended.' };
}

function containerCause({ name, state, lastState }: ContainerStatus): Cause[] {
  const { reason, message = '' } = state?.waiting ?? {};
  const crash = state?.terminated?.exitCode
    ? state.terminated
    : reason === 'CrashLoopBackOff' && lastState?.terminated;
  if (crash) {
    const cause = terminationCause(name, crash);
    return [
      {
        ...cause,
        reason: cause.reason === 'OOMKilled' ? cause.reason : 'CrashLoopBackOff',
        patienceMs: BROKEN_MS,
      },
    ];
  }
  if (!reason || ON_ITS_WAY.has(reason)) return [];
  return [
    {
      reason,
      message: `The container ${name} cannot start: ${message || reason}`,
      patienceMs: HOPELESS.has(reason) ? 0 : BROKEN_MS,
    },
  ];
}

/** Why there is no ready pod. `warning` is the latest Event about the pod or, if there is none, about the workload. */
export function whyNotReady(workload: Workload, pod: Pod | undefined, warning: KubeEvent | undefined): Cause {
  if (!pod) {
    const sandbox = conditionIn(workload, 'Ready', 'False');
    const refusal =
      conditionIn(workload, 'ReplicaFailure') ?? (sandbox?.reason === 'ReconcilerError' ? sandbox : warning);
    return refusal?.message ? refusalCause(refusal.message) : STARTING;
  }
  const { initContainerStatuses = [], containerStatuses = [], phase } = pod.status ?? {};
  const [cause] = [...initContainerStatuses, ...containerStatuses].flatMap(containerCause);
  if (cause) return cause;
  const unscheduled = conditionIn(pod, 'PodScheduled', 'False');
  if (unscheduled)
    return { reason: 'Unschedulable', message: unscheduled.message ?? 'No node can take the pod.' };
  // The Event outlives its cause. The sandbox is made only once the volumes are mounted.
  if (warning?.message && phase === 'Pending' && !conditionIn(pod, 'PodReadyToStartContainers'))
    return { reason: warning.reason, message: warning.message, patienceMs: BROKEN_MS };
  return STARTING;
}
