import { LABEL } from '../api/names.ts';
import type { StoredRequest } from '../api/request.ts';
import { claims, jobs, networkPolicies, pods as podResource, secrets } from '../api/resources.ts';
import type { CleanupReport, GeneratedRef, ObjectRef, RequestStatus } from '../api/status.ts';
import { messageOf } from '../api/text.ts';
import { isApiError } from '../kube/client.ts';
import { deletesObjects } from './ending.ts';
import { findOwn, resourceOf } from './generated.ts';
import { decidingPod, isJobOver, isLeaving, isOver } from './pods.ts';
import { requestUidOf } from './workload-cache.ts';
import type { Pod } from './workload-types.ts';
import type { World } from './world.ts';

const is = (a: Pick<ObjectRef, 'kind' | 'name'> | undefined, b: ObjectRef) =>
  a?.kind === b.kind && a.name === b.name;
const plain = ({ uid, ...ref }: GeneratedRef): ObjectRef => ref;

/** Which of a finished request's objects stay. */
export function keeps({ admitted, phase, reason, artifactRef }: RequestStatus, ref: ObjectRef): boolean {
  if (is(artifactRef, ref)) return true;
  if (!admitted || deletesObjects(admitted.manifest, phase === 'Completed')) return false;
  // Nothing is kept that could be started again with what was taken away. Data is.
  return phase === 'Cancelled' || reason === 'ScopeRevoked' ? ref.kind === claims.kind : true;
}

/** What stops a workload that is kept. A suspended Job could be resumed, and would run its task again. */
function haltingPatch({ apiVersion, kind }: ObjectRef): object {
  if (kind === jobs.kind) return { activeDeadlineSeconds: 1 };
  return apiVersion.endsWith('/v1beta1') ? { operatingMode: 'Suspended' } : { replicas: 0 };
}

async function halt(
  { metadata, status }: StoredRequest,
  { client, workloads }: World,
  ref: GeneratedRef,
): Promise<void> {
  const [job] = workloads.of(metadata, jobs.kind);
  const pods = workloads.podsOf(metadata);
  const retries = status?.admitted?.manifest.task?.retries ?? 0;
  if (job && (isJobOver(job) || (pods.every(isOver) && decidingPod(job, pods, retries)))) return;
  const patch = { metadata: { uid: ref.uid }, spec: haltingPatch(ref) };
  await client
    .patch(resourceOf(ref), { namespace: metadata.namespace, name: ref.name }, patch)
    .catch((error: unknown) => {
      // Gone, or replaced by an object with another uid.
      if (!isApiError(error, 404, 409) && !(isApiError(error, 422) && error.message.includes('metadata.uid')))
        throw error;
    });
}

/** Deletes by uid, so never what has taken the name. False if an object that was only planned turns out not to exist. */
async function remove(
  { metadata: { namespace } }: StoredRequest,
  { client }: World,
  ref: GeneratedRef,
): Promise<boolean> {
  try {
    return (
      (await client.delete(resourceOf(ref), { namespace, name: ref.name }, { uid: ref.uid })) ||
      ref.uid !== undefined
    );
  } catch (error) {
    if (isApiError(error, 409)) return true;
    throw error;
  }
}

/** Deletes or keeps one object, and notes that in the report. */
async function settle(
  request: StoredRequest,
  world: World,
  planned: GeneratedRef,
  keep: boolean,
  report: CleanupReport,
) {
  if ([...report.cleanedUpResources, ...report.preservedResources].some((done) => is(done, planned))) return;
  try {
    const unread = planned.kind === secrets.kind;
    const ref =
      planned.uid || unread
        ? planned
        : { ...planned, uid: (await findOwn(world.client, request, planned))?.metadata.uid };
    if (!ref.uid && !unread) return;
    if (keep && is(request.status?.generatedAgent?.workloadRef, ref)) await halt(request, world, ref);
    if (keep) report.preservedResources.push(plain(ref));
    else if (await remove(request, world, ref)) report.cleanedUpResources.push(plain(ref));
  } catch (error) {
    world.signal.throwIfAborted();
    report.errors.push(`${planned.kind} ${planned.name}: ${messageOf(error)}`);
  }
}

/** Pods are deleted here too, since nothing else does so for a workload that was deleted without its dependents. */
async function stopPods({ metadata, status }: StoredRequest, { client, workloads }: World): Promise<Pod[]> {
  const { namespace, uid } = metadata;
  let pods = workloads.podsOf(metadata);
  // The NetworkPolicy is about to go, so the cache's word is not enough.
  if (pods.every(isOver)) {
    const labelSelector = `${LABEL.name}=${status?.generatedAgent?.name ?? ''}`;
    pods = (await client.list<Pod>({ resource: podResource, namespace, labelSelector })).filter(
      (pod) => requestUidOf(pod) === uid,
    );
  }
  for (const pod of pods.filter(
    (each) => !isLeaving(each) && (!isOver(each) || !each.metadata.ownerReferences),
  ))
    await client.delete(podResource, pod.metadata, { uid: pod.metadata.uid });
  return pods.filter((pod) => !isOver(pod));
}

/**
 * Stops the agent and removes what is not to be kept: the workload first, or Rossoctl would roll it when its AgentRuntime
 * goes, and the NetworkPolicy only when no pod runs. `running` lists the pods that are still to stop.
 */
export async function cleanUp(
  request: StoredRequest,
  world: World,
  keep: (ref: ObjectRef) => boolean,
): Promise<{ report: CleanupReport; running: Pod[] }> {
  const { generatedAgent, materialization } = request.status ?? {};
  const memory = world.memories.of(request);
  const report = {
    attempted: true,
    cleanedUpResources: [],
    preservedResources: [],
    ...memory.report,
    errors: [],
  } as CleanupReport;
  // What was kept at the end is not kept when the request is deleted.
  report.preservedResources = report.preservedResources.filter(keep);
  memory.report = report;
  const all = materialization?.generatedResources ?? [];
  if (all.length === 0) return { report, running: [] };

  const workload = all.filter((ref) => is(generatedAgent?.workloadRef, ref));
  const fence = all.filter(({ kind }) => kind === networkPolicies.kind);
  const settleAll = async (refs: GeneratedRef[]) => {
    for (const ref of refs) await settle(request, world, ref, keep(ref), report);
  };
  await settleAll(workload);
  if (report.errors.length > 0) return { report, running: [] };
  await settleAll(all.filter((ref) => !workload.includes(ref) && !fence.includes(ref)));
  const running = await stopPods(request, world);
  if (running.length === 0) await settleAll(fence);
  return { report, running };
}
