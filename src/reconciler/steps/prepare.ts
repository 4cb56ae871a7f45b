import { secrets } from '../../api/resources.ts';
import type { Role } from '../../materialize/plan.ts';
import { type Draft, draft, refTo } from '../draft.ts';
import { findOwn } from '../generated.ts';
import { type Change, no, timeOf } from '../status.ts';
import type { Moment, Step } from '../step.ts';
import type { World } from '../world.ts';

/** Says what is about to be made. Cleanup relies on this list, should the process die halfway. */
function intent({ status, manifest, now }: Moment, { name, plan, passwordDigest }: Draft): Change {
  const ref = (role: Role) => plan.objects.filter((each) => each.role === role).map(refTo)[0];
  return {
    phase: 'Materializing',
    generatedAgent: {
      name,
      namespace: manifest.namespace,
      workloadType: manifest.workloadType,
      workloadRef: ref('workload'),
      serviceRef: ref('service'),
      agentRuntimeRef: ref('runtime'),
      routeRef: ref('route'),
      proxyPasswordDigest: passwordDigest,
    },
    materialization: {
      startedAt: status.materialization?.startedAt ?? timeOf(now),
      generatedResources: plan.objects.map(refTo),
    },
    conditions: { Materialized: no('Creating', "Creating the agent's objects.") },
  };
}

/**
 * Takes over from a process that died while it made the objects. The Secrets come before the workload: if that exists
 * they do too, with the password whose digest is in status. If it does not, no pod has read them, and they are made anew.
 */
async function resume({ request, status }: Moment, world: World, fresh: Draft): Promise<Draft> {
  const { workloadRef, proxyPasswordDigest = '' } = status.generatedAgent ?? {};
  const { objects } = fresh.plan;
  const uncertain = new Set(objects.map(({ role }) => role));
  if (!workloadRef || !(await findOwn(world.client, request, workloadRef))) return { ...fresh, uncertain };
  const kept = objects
    .filter(({ resource }) => resource === secrets)
    .map(({ role }) => [role, undefined] as const);
  return { ...fresh, uncertain, made: new Map(kept), passwordDigest: proxyPasswordDigest };
}

/** Plans the agent and records that, before anything exists: a pod must find its own name in status when it starts. */
export const prepare: Step = async (moment, world) => {
  const { request, status } = moment;
  if (status.materialization?.phase === 'Materialized') return {};
  const memory = world.memories.of(request);
  if (memory.draft && memory.draft.passwordDigest === status.generatedAgent?.proxyPasswordDigest) return {};

  const fresh = await draft(moment, world);
  if ('reason' in fresh) return { end: fresh };
  const planned = (memory.draft = status.generatedAgent ? await resume(moment, world, fresh) : fresh);
  return { change: intent(moment, planned), hold: true, wakeAt: moment.now };
};
