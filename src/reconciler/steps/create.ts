import { reachableSecrets } from '../../api/manifest.ts';
import type { StoredRequest } from '../../api/request.ts';
import { jobs, type KubeObject, secrets } from '../../api/resources.ts';
import { messageOf } from '../../api/text.ts';
import { ApiError, isApiError } from '../../kube/client.ts';
import type { Planned } from '../../materialize/plan.ts';
import { hostOfUrl } from '../../scope/hosts.ts';
import { refusalCause } from '../causes.ts';
import { type Draft, refTo } from '../draft.ts';
import { findOwn } from '../generated.ts';
import { no, timeOf, yes } from '../status.ts';
import { failure, type Moment, type Next, runsByItself, type Step } from '../step.ts';
import type { Workload } from '../workload-types.ts';
import type { World } from '../world.ts';
import { holdsRevoked } from './revocation.ts';

const RETRY_MS = { first: 500, last: 10_000 };

const isTaken = (error: unknown) => isApiError(error, 409) && error.reason === 'AlreadyExists';

/** Not server-side apply, which would take over whatever has the name. */
async function createOwn(
  world: World,
  request: StoredRequest,
  draft: Draft,
  planned: Planned,
): Promise<KubeObject> {
  const { client } = world;
  const { role, resource, object } = planned;
  const doubtful = draft.uncertain.has(role);
  // A Secret cannot be read to see which password it has.
  if (doubtful && resource === secrets) await client.delete(secrets, object.metadata);
  draft.uncertain.add(role);
  // A Job starts only once its uid is stored, so one that is missing after a crash is known never to have run.
  const body =
    resource === jobs ? { ...object, spec: { ...(object.spec as object), suspend: true } } : object;
  try {
    return await client.create(resource, body);
  } catch (error) {
    const own = isTaken(error) && resource !== secrets && (await findOwn(client, request, refTo(planned)));
    if (own) return own;
    if (error instanceof ApiError && error.status < 500 && (!doubtful || isTaken(error)))
      draft.uncertain.delete(role);
    throw error;
  }
}

/** Whether asking again is useless. A quota can free up, and an API server that has just started knows no roles yet. */
function isPermanent(error: unknown): boolean {
  if (isTaken(error)) return !messageOf(error).startsWith('object is being deleted');
  return (
    isApiError(error, 400, 403, 404, 413, 422) &&
    !/exceeded quota|unknown for quota|cannot create resource/.test(error.message)
  );
}

const recordOf = (draft: Draft, planned: Planned) => ({
  ...refTo(planned),
  uid: draft.made.get(planned.role),
});

function interrupted({ status, now }: Moment, draft: Draft, planned: Planned, error: unknown): Next {
  const { kind, name } = refTo(planned);
  const { objects } = draft.plan;
  const { reason, message } = isTaken(error)
    ? {
        reason: 'NameConflict',
        message: `The ${kind} ${name} exists already, and was not made for this request.`,
      }
    : refusalCause(`The ${kind} ${name} could not be created: ${messageOf(error)}`);
  if (isPermanent(error)) {
    const existing = objects.filter(({ role }) => draft.made.has(role) || draft.uncertain.has(role));
    const generatedResources = existing.map((each) => recordOf(draft, each));
    return { change: { materialization: { generatedResources } }, end: failure(reason, message) };
  }
  const waited = now - Date.parse(status.materialization?.startedAt ?? '');
  return {
    change: {
      materialization: {
        phase: draft.made.size > 0 ? 'PartiallyCreated' : 'Pending',
        generatedResources: objects.map((each) => recordOf(draft, each)),
      },
      conditions: { Materialized: no(reason, message) },
    },
    hold: true,
    wakeAt: now + Math.min(RETRY_MS.first + waited / 4, RETRY_MS.last),
  };
}

function logStart({ request, admitted, manifest }: Moment, draft: Draft, world: World): void {
  const { namespace, name, uid } = request.metadata;
  draft.logged = true;
  world.audit({
    event: 'start',
    namespace,
    name,
    uid,
    agent: draft.name,
    requester: manifest.requester,
    root: admitted.effectiveRequester,
    ancestors: admitted.lineage.ancestors.map((ancestor) => ancestor.name),
    image: manifest.image,
    admitted: manifest.scope,
    secrets: reachableSecrets(manifest),
    modelHost: manifest.modelRoute && hostOfUrl(manifest.modelRoute.baseUrl),
    policies: admitted.policies,
  });
}

/** Makes the planned objects, in order. */
export const create: Step = async (moment, world) => {
  const { request, status, manifest, now } = moment;
  const { draft } = world.memories.of(request);
  if (status.materialization?.phase === 'Materialized' || !draft) return {};
  if (holdsRevoked(moment)) return { hold: true };

  if (!draft.logged) logStart(moment, draft, world);
  const { objects, warnings } = draft.plan;
  for (const planned of objects.filter(({ role }) => !draft.made.has(role))) {
    try {
      const made = await createOwn(world, request, draft, planned);
      draft.made.set(planned.role, made.metadata.uid);
      if (planned.role === 'workload') world.workloads.written(made as Workload);
    } catch (error) {
      world.signal.throwIfAborted();
      return interrupted(moment, draft, planned, error);
    }
  }

  const startsTask = manifest.task && runsByItself(manifest);
  return {
    change: {
      materialization: {
        phase: 'Materialized',
        generatedResources: objects.map((each) => recordOf(draft, each)),
      },
      ...(startsTask && {
        execution: { phase: 'Invoking', startedAt: timeOf(now), attempts: 1 },
      }),
      conditions: {
        Materialized: yes(
          'Materialized',
          [`Created the ${manifest.workloadType} ${draft.name}.`, ...warnings].join(' '),
        ),
        Ready: no('Starting', 'Waiting for the pod to start.'),
      },
    },
    hold: true,
    afterSave() {
      world.memories.of(request).draft = undefined;
      for (const message of warnings)
        world.announce(request, { type: 'Warning', reason: 'NotProvided', message });
    },
  };
};
