import { conditionOf } from '../status.ts';
import { earliest, type Ending, failure, hasOpenTask, type Moment, type Next } from '../step.ts';

/** A wait that runs out is reported by its cause, if it has one. */
function timedOut({ status, manifest }: Moment): Ending {
  const { timeoutSeconds } = manifest.limits;
  const obstacle = [conditionOf(status, 'Materialized'), conditionOf(status, 'Ready')].find(
    (condition) =>
      condition?.status === 'False' && condition.reason !== 'Starting' && condition.reason !== 'Creating',
  );
  const what = status.phase === 'Running' ? 'The task did not end' : 'The agent did not start';
  return {
    phase: 'TimedOut',
    reason: obstacle?.reason ?? 'TimedOut',
    message: `${what} within ${timeoutSeconds} s. ${obstacle?.message ?? ''}`.trim(),
    ofTask: status.phase === 'Running',
  };
}

/** `timeoutSeconds` bounds the start and the task; `maxLifetimeSeconds` bounds everything. Both count from materialization. */
export function overdue(moment: Moment): Next {
  const { status, manifest, now } = moment;
  const { timeoutSeconds, maxLifetimeSeconds } = manifest.limits;
  if (!status.materialization?.startedAt) return {};
  const start = Date.parse(status.materialization.startedAt);
  const endOfLife = start + (maxLifetimeSeconds ?? Infinity) * 1000;
  const timeout =
    hasOpenTask(status) || status.phase !== 'Running' ? start + timeoutSeconds * 1000 : Infinity;

  if (now >= timeout && timeout <= endOfLife) return { end: timedOut(moment) };
  if (now < endOfLife) return { wakeAt: earliest(timeout, endOfLife) };
  const message = `It has reached the policy's maxLifetimeSeconds of ${String(maxLifetimeSeconds)}.`;
  return { end: { ...failure('LifetimeExceeded', message), phase: 'TimedOut' } };
}
