import { isDeepStrictEqual } from 'node:util';
import type { StoredRequest } from '../api/request.ts';
import { type Condition, isFinal, type RequestStatus } from '../api/status.ts';
import { shorten } from '../api/text.ts';

export type ConditionType =
  'Admitted' | 'Narrowed' | 'Approved' | 'Materialized' | 'Ready' | 'Completed' | 'Failed' | 'Revoked';

export interface Why {
  reason: string;
  message: string;
}

type Finding = Why & Pick<Condition, 'status'>;
export const yes = (reason: string, message: string): Finding => ({ status: 'True', reason, message });
export const no = (reason: string, message: string): Finding => ({ status: 'False', reason, message });

export type Execution = NonNullable<RequestStatus['execution']>;
export type Materialization = NonNullable<RequestStatus['materialization']>;

/** Fields that are left out stay as they are, also inside the three below. */
export interface Change extends Omit<RequestStatus, 'materialization' | 'execution' | 'conditions'> {
  materialization?: Partial<Materialization>;
  execution?: Partial<Execution>;
  conditions?: Partial<Record<ConditionType, Finding>>;
}

const MAX_MESSAGE = 4096;
export const bounded = (message: string): string => shorten(message, MAX_MESSAGE);
export const timeOf = (now: number): string => new Date(now).toISOString();

export const conditionOf = (status: RequestStatus | undefined, type: ConditionType): Condition | undefined =>
  status?.conditions?.find((condition) => condition.type === type);

/** A new reason counts as a transition, so that a condition's time says how long that reason has held. */
export function withCondition(
  conditions: Condition[],
  type: string,
  finding: Finding,
  now: number,
): Condition[] {
  const before = conditions.find((condition) => condition.type === type);
  const same = before?.status === finding.status && before.reason === finding.reason;
  const after = {
    type,
    ...finding,
    message: bounded(finding.message),
    lastTransitionTime: same ? before.lastTransitionTime : timeOf(now),
  };
  return before ? conditions.map((each) => (each === before ? after : each)) : [...conditions, after];
}

export function changed(status: RequestStatus, change: Change, now: number): RequestStatus {
  const { materialization, execution, conditions = {}, ...fields } = change;
  return {
    ...status,
    ...fields,
    ...(materialization && {
      materialization: { phase: 'Pending', ...status.materialization, ...materialization },
    }),
    ...(execution && { execution: { phase: 'NotRequested', ...status.execution, ...execution } }),
    conditions: Object.entries(conditions).reduce(
      (all, [type, finding]) => withCondition(all, type, finding, now),
      status.conditions ?? [],
    ),
  };
}

/** The first of these that holds is what an unfinished request shows as its reason. */
const OBSTACLES: [ConditionType, Condition['status']][] = [
  ['Admitted', 'False'],
  ['Approved', 'False'],
  ['Materialized', 'False'],
  ['Revoked', 'True'],
  ['Ready', 'False'],
  ['Completed', 'False'],
];

/** The status as it is stored. */
export function summarized(status: RequestStatus, observedGeneration: number | undefined): RequestStatus {
  const [obstacle] = OBSTACLES.flatMap(([type, value]) => {
    const condition = conditionOf(status, type);
    return condition?.status === value ? condition : [];
  });
  const { reason, message } = isFinal(status.phase) ? status : (obstacle ?? {});
  const conditions = status.conditions?.map((condition) => ({ ...condition, observedGeneration }));
  return { ...status, reason, message, observedGeneration, conditions };
}

/** Compares as JSON, in which an undefined field is an absent one. `admitted` never changes, and is the largest part. */
export function sameStatus(
  { admitted: a, ...stored }: RequestStatus,
  { admitted: b, ...next }: RequestStatus,
): boolean {
  return a === b && isDeepStrictEqual(stored, JSON.parse(JSON.stringify(next)));
}

export function isCleanedUp({ phase, materialization }: RequestStatus = {}): boolean {
  const report = materialization?.cleanup;
  return isFinal(phase) && (!materialization?.generatedResources || report?.errors.length === 0);
}

/** Whether nothing is left to do for a request, short of deleting it. */
export const isSettled = ({ metadata, status }: StoredRequest): boolean =>
  isCleanedUp(status) && !metadata.deletionTimestamp && status?.observedGeneration === metadata.generation;

/** A request with a name of its own stays as a record, or whatever applied it would run it again. */
export function expiryOf({ metadata, status }: StoredRequest): number | undefined {
  const ttl = status?.admitted?.manifest.cleanup.ttlSecondsAfterFinished;
  if (ttl === undefined || !metadata.generateName || !status?.finishedAt) return undefined;
  return Date.parse(status.finishedAt) + ttl * 1000;
}
