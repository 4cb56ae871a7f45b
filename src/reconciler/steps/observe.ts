import { LABEL } from '../../api/names.ts';
import { deployments, jobs, pods as podResource } from '../../api/resources.ts';
import { isApiError } from '../../kube/client.ts';
import { findOwn, resourceOf } from '../generated.ts';
import { isJobOver, isLeaving } from '../pods.ts';
import { cancelled, type Moment, runsByItself, type Step } from '../step.ts';
import type { Pod, Workload } from '../workload-types.ts';
import type { World } from '../world.ts';
import { invoke } from './invoke.ts';
import { followJob, jobTimedOut } from './job.ts';
import { holdsRevoked } from './revocation.ts';
import { readiness } from './readiness.ts';

/** A workload with its pods, oldest first. */
export interface Sighting {
  workload: Workload;
  pods: Pod[];
}

/** Undefined if the API server confirms that it is gone. One that has taken its name is not the same. */
async function findWorkload({ request, status }: Moment, { client, workloads }: World) {
  const { kind, name } = status.generatedAgent?.workloadRef ?? {};
  const ref = status.materialization?.generatedResources?.find(
    (each) => each.kind === kind && each.name === name,
  );
  if (!ref) return undefined;
  if (kind !== jobs.kind && kind !== deployments.kind) workloads.include(resourceOf(ref));
  const isIt = (workload: Workload | undefined) => workload?.metadata.uid === ref.uid;
  const workload =
    workloads.of(request.metadata, ref.kind).find(isIt) ?? (await findOwn<Workload>(client, request, ref));
  return workload && isIt(workload) && !isLeaving(workload) ? workload : undefined;
}

async function findPods(
  { request }: Moment,
  { client, workloads }: World,
  workload: Workload,
): Promise<Pod[]> {
  const { namespace, name, uid } = workload.metadata;
  const isJob = workload.kind === jobs.kind;
  // The watch of pods may be behind that of Jobs, and a missing pod would be taken for a lost result.
  const pods =
    isJob && isJobOver(workload)
      ? await client.list<Pod>({ resource: podResource, namespace, labelSelector: `${LABEL.name}=${name}` })
      : workloads.podsOf(request.metadata);
  const age = ({ metadata }: Pod) => Date.parse(metadata.creationTimestamp ?? '');
  return pods
    .filter(({ metadata }) => (isJob ? metadata.ownerReferences?.some((owner) => owner.uid === uid) : true))
    .sort((a, b) => age(a) - age(b));
}

/** Only a Job that is as it was created: resuming one that somebody else has suspended would run its task again. */
const awaitsStart = ({ spec, metadata }: Workload) => spec?.suspend === true && metadata.generation === 1;

async function startJob({ client, workloads }: World, job: Workload): Promise<void> {
  const patch = { metadata: { uid: job.metadata.uid }, spec: { suspend: false } };
  try {
    workloads.written(await client.patch<Workload>(jobs, job.metadata, patch));
  } catch (error) {
    if (!isApiError(error, 404)) throw error;
    workloads.gone(job);
  }
}

/** Follows the workload and its pods, and the task in them. */
export const observe: Step = async (moment, world) => {
  const { manifest } = moment;
  const workload = await findWorkload(moment, world);
  if (!workload) return { end: cancelled('WorkloadDeleted', `Its ${manifest.workloadType} was deleted.`) };
  if (awaitsStart(workload)) {
    if (!holdsRevoked(moment)) await startJob(world, workload);
    return {};
  }

  const seen = { workload, pods: await findPods(moment, world, workload) };
  const late = manifest.workloadType === 'job' && jobTimedOut(moment, seen, world);
  if (late) return { end: late };
  const task = (runsByItself(manifest) ? followJob : invoke)(moment, seen, world);
  const ready = readiness(moment, seen, world);
  return {
    change: { ...ready.change, ...task.change },
    end: task.end ?? ready.end,
    wakeAt: ready.wakeAt,
    afterSave: task.afterSave,
  };
};
