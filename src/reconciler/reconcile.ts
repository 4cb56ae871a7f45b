import { digest } from '../api/digest.ts';
import type { RequestSpec, StoredRequest } from '../api/request.ts';
import { claims, requests } from '../api/resources.ts';
import { isFinal, type RequestStatus } from '../api/status.ts';
import { isApiError } from '../kube/client.ts';
import { cleanUp } from './clean-up.ts';
import { conclude, ended } from './ending.ts';
import { newsBetween } from './events.ts';
import { stopRun } from './run.ts';
import { changed, isCleanedUp, sameStatus, summarized } from './status.ts';
import { cancelled, earliest, hasOpenTask, type Moment, type Next, type Step } from './step.ts';
import { admit } from './steps/admit.ts';
import { awaitApproval } from './steps/approval.ts';
import { create } from './steps/create.ts';
import { overdue } from './steps/deadlines.ts';
import { finalize, finish } from './steps/finish.ts';
import { abandonTask } from './steps/invoke.ts';
import { followAncestors } from './steps/lineage.ts';
import { noteRefusals } from './steps/missing.ts';
import { observe } from './steps/observe.ts';
import { prepare } from './steps/prepare.ts';
import { awaitTurn } from './steps/queue.ts';
import { revoke, stopRevoked } from './steps/revocation.ts';
import { isTooLarge } from './stored-size.ts';
import type { World } from './world.ts';

function cancellation({ request }: Pick<Moment, 'request'>): Next {
  const { requested, reason } = (request.spec as RequestSpec | undefined)?.cancellation ?? {};
  return requested
    ? { end: cancelled('Cancelled', reason ? `Cancelled: ${reason}` : 'Cancelled on request.') }
    : {};
}

/** The life of an admitted request. Each step looks at where the request is, and does nothing unless it is its turn. */
const STEPS: Step[] = [
  noteRefusals,
  cancellation,
  followAncestors,
  revoke,
  stopRevoked,
  awaitApproval,
  awaitTurn,
  prepare,
  create,
  observe,
];

interface Pass extends Pick<Next, 'wakeAt' | 'afterSave'> {
  status: RequestStatus;
}

async function live(start: Moment, world: World): Promise<Pass> {
  let moment = start;
  let wakeAt: number | undefined;
  let last: Next = {};
  for (const step of STEPS) {
    last = await step(moment, world);
    moment = { ...moment, status: changed(moment.status, last.change ?? {}, moment.now) };
    wakeAt = earliest(wakeAt, last.wakeAt);
    if (last.end ?? last.hold) break;
  }
  // Deadlines come last, so that a result which is there, or is being read, wins over them.
  const reading = world.memories.of(moment.request).run?.purpose === 'output';
  const late = last.end || reading ? {} : overdue(moment);
  const end = last.end ?? late.end;
  if (!end)
    return { status: moment.status, wakeAt: earliest(wakeAt, late.wakeAt), afterSave: last.afterSave };
  return { status: await conclude(moment, world, end), afterSave: () => abandonTask(moment, world) };
}

/** Works out the request's next status. */
async function advance(request: StoredRequest, now: number, world: World): Promise<Pass> {
  let { status = {} } = request;
  if (isFinal(status.phase)) {
    const { change = {}, wakeAt } = await finish(request, now, world);
    return { status: changed(status, change, now), wakeAt };
  }
  let wakeAt: number | undefined;
  if (!status.admitted) {
    const stop = cancellation({ request });
    const next = stop.end ? stop : await admit(request, now, world);
    if (next.end) return { status: ended(status, next.end, now) };
    status = changed(status, next.change ?? {}, now);
    wakeAt = next.wakeAt;
  }
  const { admitted } = status;
  return admitted
    ? live({ request, status, admitted, manifest: admitted.manifest, now }, world)
    : { status, wakeAt };
}

/** A PUT, because a merge patch would drop the manifest's nulls. It fails unless the request is as it was read. */
async function save(request: StoredRequest, status: RequestStatus, world: World): Promise<void> {
  const { namespace, name, uid } = request.metadata;
  const before = request.status;
  const saved = await world.client.replace<StoredRequest>(
    requests,
    { ...request, status },
    { subresource: 'status' },
  );
  world.requests.written(saved);

  for (const news of newsBetween(before, status)) world.announce(request, news);
  const { revoked = [], phase, reason } = status;
  if (digest(revoked) !== digest(before?.revoked ?? []))
    world.audit({ event: 'revocation', namespace, name, uid, revoked });
  if (phase && isCleanedUp(status) && !isCleanedUp(before))
    world.audit({ event: 'end', namespace, name, uid, agent: status.generatedAgent?.name, phase, reason });
}

async function reconcileOnce(request: StoredRequest, world: World): Promise<number | undefined> {
  const now = Date.now();
  if (request.metadata.deletionTimestamp) {
    stopRun(world, request);
    return finalize(request, now, world);
  }
  if (!hasOpenTask(request.status ?? {})) stopRun(world, request);
  const pass = await advance(request, now, world);
  const status = summarized(pass.status, request.metadata.generation);
  if (!sameStatus(request.status ?? {}, status)) await save(request, status, world);
  pass.afterSave?.();
  return pass.wakeAt;
}

/** Takes one request one step further. A write wakes it again. Resolves to the time of its next deadline. */
export async function reconcile(key: string, world: World): Promise<number | undefined> {
  const entry = world.requests.get(key);
  if (!entry) return undefined;
  const { request, expiresAt, uid } = entry;
  if (!request) {
    if (expiresAt === undefined || Date.now() < expiresAt) return expiresAt;
    await world.client.delete(requests, entry, { uid });
    return undefined;
  }
  try {
    return await reconcileOnce(request, world);
  } catch (error) {
    // Its owner can fill a request until no status fits. That must not put the agent beyond revocation and deadlines.
    if (isTooLarge(error)) await cleanUp(request, world, ({ kind }) => kind === claims.kind);
    if (!isApiError(error, 404, 409)) throw error;
    const current = await world.client.get<StoredRequest>(requests, entry);
    if (current?.metadata.resourceVersion === request.metadata.resourceVersion) throw error;
    world.requests.correct(request, current);
    return Date.now();
  } finally {
    if (!world.requests.withUid(uid)?.request) world.memories.forget(uid);
  }
}
