import { FINALIZER } from '../../api/names.ts';
import type { StoredRequest } from '../../api/request.ts';
import { requests } from '../../api/resources.ts';
import { isFinal } from '../../api/status.ts';
import { cleanUp, keeps } from '../clean-up.ts';
import { isCleanedUp } from '../status.ts';
import type { Next } from '../step.ts';
import type { World } from '../world.ts';

/** How long cleanup waits for a pod on a node that is down, or for a refusal to pass, before it says so and moves on. */
const PATIENCE_MS = 300_000;
const RETRY_MS = 10_000;

/** Cleans up after a request whose final status is stored, and reports on that. It goes on trying what has failed. */
export async function finish(request: StoredRequest, now: number, world: World): Promise<Next> {
  const { status = {} } = request;
  if (isCleanedUp(status)) return {};
  const { report, running } = await cleanUp(request, world, (ref) => keeps(status, ref));
  if (running.length > 0 && now < Date.parse(status.finishedAt ?? '') + PATIENCE_MS)
    return { wakeAt: now + RETRY_MS };

  const stuck = running.map(
    ({ metadata }) => `Pod ${metadata.name}: it has not stopped, so its NetworkPolicy stays.`,
  );
  const errors = [...report.errors, ...stuck];
  return {
    change: { materialization: { cleanup: { ...report, errors } } },
    wakeAt: errors.length > 0 ? now + RETRY_MS : undefined,
  };
}

/**
 * Removes all that was made for a request that is being deleted, and then lets it go. However it is deleted: an agent
 * without its request could be neither revoked nor cancelled.
 */
export async function finalize(
  request: StoredRequest,
  now: number,
  world: World,
): Promise<number | undefined> {
  const { namespace, name, uid, resourceVersion, finalizers = [], deletionTimestamp = '' } = request.metadata;
  const { phase, reason, materialization } = request.status ?? {};
  if (!finalizers.includes(FINALIZER)) return undefined;
  if (!isFinal(phase)) await world.ledgers.release(request, false);

  const memory = world.memories.of(request);
  memory.report ??= structuredClone(materialization?.cleanup);
  const { report, running } = await cleanUp(request, world, () => false);
  const clean = running.length + report.errors.length === 0;
  if (!clean && now < Date.parse(deletionTimestamp) + PATIENCE_MS) return now + RETRY_MS;

  const patch = {
    metadata: { resourceVersion, finalizers: finalizers.filter((each) => each !== FINALIZER) },
  };
  await world.client.patch(requests, request.metadata, patch);
  if (clean && !isCleanedUp(request.status)) {
    const outcome =
      phase && isFinal(phase) ? { phase, reason } : ({ phase: 'Cancelled', reason: 'Deleted' } as const);
    const agent = request.status?.generatedAgent?.name;
    world.audit({ event: 'end', namespace, name, uid, agent, ...outcome });
  }
  return undefined;
}
