import { CONTAINER } from '../materialize/layout.ts';
import type { ContainerStatus, KubeCondition, Pod, Workload } from './workload-types.ts';

export const containerOf = ({ status }: Pod): ContainerStatus | undefined =>
  status?.containerStatuses?.find(({ name }) => name === CONTAINER);

export const conditionIn = (
  { status }: Pod | Workload,
  type: string,
  value = 'True',
): KubeCondition | undefined =>
  status?.conditions?.find((condition) => condition.type === type && condition.status === value);

/** No container of it will run again. */
export const isOver = ({ status }: Pod): boolean =>
  status?.phase === 'Succeeded' || status?.phase === 'Failed';

export const isLeaving = ({ metadata }: Pod | Workload): boolean => metadata.deletionTimestamp !== undefined;

/** Whether the agent's process runs. Its pod may not be ready yet. */
export const isUp = (pod: Pod): boolean =>
  pod.status?.phase === 'Running' &&
  !isLeaving(pod) &&
  !containerOf(pod)?.state?.terminated &&
  !containerOf(pod)?.state?.waiting;

export const isReady = (pod: Pod): boolean => isUp(pod) && conditionIn(pod, 'Ready') !== undefined;

/** Names one start of the agent's container. A task that was sent to it is lost with it. */
export const lifeOf = (pod: Pod): string =>
  `${pod.metadata.uid ?? ''}/${containerOf(pod)?.restartCount ?? 0}`;

/**
 * How a Job's pod ended, if it has. The container counts, since a sidecar can keep the pod running.
 * A process that is told to stop may well exit with 0, so a pod that is being deleted has not succeeded.
 */
export function exitOf(pod: Pod): 'succeeded' | 'failed' | undefined {
  const code = containerOf(pod)?.state?.terminated?.exitCode;
  if (code === undefined && !isOver(pod)) return undefined;
  const clean =
    pod.status?.phase !== 'Failed' && !code && !isLeaving(pod) && !conditionIn(pod, 'DisruptionTarget');
  return clean ? 'succeeded' : 'failed';
}

export const jobFailure = (job: Workload): KubeCondition | undefined =>
  conditionIn(job, 'FailureTarget') ?? conditionIn(job, 'Failed');

export const isJobOver = (job: Workload): boolean =>
  (jobFailure(job) ?? conditionIn(job, 'Complete')) !== undefined;

/** Whether the Job's own deadline has cut it short. Its pod is deleted a moment before the Job says so. */
export function isCutShort(job: Workload, pods: Pod[], now: number): boolean {
  if (pods.some((pod) => exitOf(pod) === 'succeeded')) return false;
  const failure = jobFailure(job);
  if (failure) return failure.reason === 'DeadlineExceeded';
  const deadline = Date.parse(job.status?.startTime ?? '') + (job.spec?.activeDeadlineSeconds ?? NaN) * 1000;
  return now >= deadline && pods.slice(-1).every(isLeaving);
}

/** The pod that settles a Job's outcome. It ends seconds before the Job says so. */
export function decidingPod(job: Workload, pods: Pod[], retries: number): Pod | undefined {
  const failed = pods.filter((pod) => exitOf(pod) === 'failed' && !isLeaving(pod));
  const exhausted = failed.length > retries || jobFailure(job) !== undefined;
  return pods.find((pod) => exitOf(pod) === 'succeeded') ?? (exhausted ? failed.at(-1) : undefined);
}
