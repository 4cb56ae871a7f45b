import type { Manifest } from '../api/manifest.ts';
import type { RequestStatus } from '../api/status.ts';
import { storeResult } from './result.ts';
import { bounded, type Change, changed, conditionOf, no, timeOf, yes } from './status.ts';
import { type Ending, failure, hasOpenTask, type Moment } from './step.ts';
import { addMissing } from './steps/missing.ts';
import type { World } from './world.ts';

/** Such as 850ms, 42s or 1h2m5s, which Go and kubectl users can read. */
export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.max(0, milliseconds)}ms`;
  const seconds = Math.round(milliseconds / 1000);
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${hours ? `${hours}h` : ''}${hours || minutes ? `${minutes}m` : ''}${seconds % 60}s`;
}

/** Whether the cleanup policy removes the objects of a request that ends in this way. */
export const deletesObjects = ({ cleanup }: Manifest, completed: boolean): boolean =>
  cleanup.policy === 'deleteOnCompletion' || (cleanup.policy === 'deleteOnFailure' && !completed);

/** A standalone agent stays after its task, unless its cleanup policy says otherwise. */
const outlives = (manifest: Manifest, { ofTask, phase }: Ending) =>
  ofTask &&
  manifest.mode === 'standalone' &&
  manifest.workloadType !== 'job' &&
  !deletesObjects(manifest, phase === 'Completed');

/** A run that failed for want of something is reported as that, so that its parent can ask again. */
export function explained(
  ending: Ending,
  { observedMissingCapabilities: missing = [] }: RequestStatus,
): Ending {
  if (!ending.ofTask || ending.phase === 'Completed' || missing.length === 0) return ending;
  const message = `The agent lacked ${missing.join(', ')}, which was not admitted. ${ending.message}`;
  return { ...ending, reason: 'MissingCapability', message };
}

function taskEnded(status: RequestStatus, { phase, reason, message }: Ending, now: number): Change {
  const { startedAt } = status.execution ?? {};
  const completed = phase === 'Completed';
  return {
    execution: {
      phase,
      completedAt: timeOf(now),
      duration: startedAt && duration(now - Date.parse(startedAt)),
      error: completed ? undefined : bounded(message),
    },
    conditions: { Completed: (completed ? yes : no)(reason, message) },
  };
}

/** The final status. */
export function ended(before: RequestStatus, ending: Ending, now: number): RequestStatus {
  const status = hasOpenTask(before) ? changed(before, taskEnded(before, ending, now), now) : before;
  const { reason, message } = ending;
  const phase = ending.phase === 'TimedOut' ? 'Failed' : ending.phase;
  const { phase: built, generatedResources = [] } = status.materialization ?? {};
  const unbuilt = status.admitted && built !== 'Materialized';
  const partly = generatedResources.some(({ uid }) => uid);
  const keepsOutcome = conditionOf(status, 'Completed') !== undefined;
  const change: Change = {
    phase,
    reason,
    message: bounded(message),
    finishedAt: timeOf(now),
    ...(unbuilt &&
      (partly || phase === 'Failed') && {
        materialization: { phase: partly ? 'PartiallyCreated' : 'Failed' },
      }),
    conditions: {
      ...(!status.admitted && { Admitted: no(reason, message) }),
      ...(unbuilt && { Materialized: no(reason, message) }),
      ...(!keepsOutcome && { Completed: (phase === 'Completed' ? yes : no)(reason, message) }),
      Ready: no(reason, 'The request has ended.'),
      Failed: (phase === 'Failed' ? yes : no)(reason, message),
    },
  };
  return changed(status, change, now);
}

/**
 * Ends an admitted request, or only its task. The artifact and the ledger are written first: whoever sees the final
 * status can read the result at once, and spawn again with what `onComplete` wrote.
 */
export async function conclude(moment: Moment, world: World, cause: Ending): Promise<RequestStatus> {
  const { request, manifest, now } = moment;
  let { status } = moment;
  let ending = cause;
  if (cause.answer) {
    const { change, lost } = await storeResult(moment, world, cause.answer);
    status = changed(status, { ...change, ...addMissing(status, cause.answer.missingCapabilities) }, now);
    if (lost && cause.phase === 'Completed') ending = { ...failure('ResultNotStored', lost), ofTask: true };
  }
  ending = explained(ending, status);
  if (outlives(manifest, ending))
    return changed(status, { phase: 'Running', ...taskEnded(status, ending, now) }, now);
  await world.ledgers.release(request, ending.phase === 'Completed');
  return ended(status, ending, now);
}
