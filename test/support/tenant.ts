import { expect, vi } from 'vitest';
import { ANNOTATION, LABEL } from '../../src/api/names.ts';
import type { PolicySpec } from '../../src/api/policy.ts';
import type { RequestSpec, StoredRequest } from '../../src/api/request.ts';
import * as api from '../../src/api/resources.ts';
import type { RequestStatus } from '../../src/api/status.ts';
import { until } from '../../src/dev/until.ts';
import { isApiError, type KubeClient } from '../../src/kube/client.ts';
import { conditionOf, type ConditionType } from '../../src/reconciler/status.ts';
import type { KubeEvent, Pod } from '../../src/reconciler/workload-types.ts';
import type { Access } from './access.ts';
import { EVERYTHING, namespacePolicy } from './world.ts';

export const MATERIALIZED = { materialization: { phase: 'Materialized' } };
export const CLEANED_UP = { materialization: { cleanup: { attempted: true, errors: [] } } };

export const resourceQuotas: api.Resource = {
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  plural: 'resourcequotas',
  namespaced: true,
};

const GENERATED = [
  api.deployments,
  api.jobs,
  api.services,
  api.serviceAccounts,
  api.secrets,
  api.configMaps,
  api.claims,
  api.networkPolicies,
  api.pods,
];

/** `expect.poll` for code that does not know which of several concurrent tests it serves. */
export const eventually = <T>(check: () => T | Promise<T>): Promise<T> =>
  vi.waitFor(check, { timeout: 60_000, interval: 100 });

/** A stored request, as a test follows it. */
export function follow(admin: KubeClient, { metadata }: StoredRequest) {
  const { namespace, name, uid } = metadata;
  const at = { namespace, name };
  const read = () => admin.get<StoredRequest>(api.requests, at);
  const status = async () => (await read())?.status ?? {};
  const own = async <T extends api.KubeObject>(resource: api.Resource) =>
    (await admin.list<T>({ resource, namespace, labelSelector: LABEL.dynamicAgent })).filter(
      (object) => object.metadata.annotations?.[ANNOTATION.requestUid] === uid,
    );
  const pods = () => own<Pod>(api.pods);

  return {
    ...at,
    uid,
    read,
    status,
    own,
    pods,
    /** Waits until the status has these fields, and gives all of it. */
    reaches: (expected: object): Promise<RequestStatus> =>
      eventually(async () => {
        const current = await status();
        expect(current, `${name} (${current.message ?? ''})`).toMatchObject(expected);
        return current;
      }),
    condition: async (type: ConditionType) => conditionOf(await status(), type),
    /** Everything that exists for it, each as `Kind/name`. */
    objects: async () =>
      (await Promise.all(GENERATED.map(own))).flat().map(({ kind, metadata }) => `${kind}/${metadata.name}`),
    events: async () =>
      (
        await admin.list<KubeEvent>({
          resource: api.events,
          namespace,
          fieldSelector: `involvedObject.uid=${uid}`,
        })
      ).map(({ reason }) => reason),
    /** Its next pod that no kubelet has reported on. */
    newPod: () =>
      eventually(async () => {
        const pod = (await pods()).find(({ status }) => !status?.containerStatuses);
        if (!pod) throw new Error(`${name} has no new pod: ${(await status()).message ?? ''}`);
        return pod;
      }),
    cancel: (reason?: string) =>
      admin.patch(api.requests, at, { spec: { cancellation: { requested: true, reason } } }),
    gone: () => eventually(async () => expect(await read()).toBeUndefined()),
  };
}

export type Followed = ReturnType<typeof follow>;

/** A new namespace whose policy allows everything, and whatever else `rules` says. */
export async function tenant(
  cluster: Access & { admin: KubeClient },
  rules: PolicySpec = {},
  labels?: Record<string, string>,
) {
  const namespace = await cluster.namespace({ labels });
  const alice = cluster.as('alice');
  const setPolicy = (spec: PolicySpec) =>
    cluster.apply(namespacePolicy({ allow: [EVERYTHING], ...spec }, 'team', namespace));
  await setPolicy(rules);

  /** Waits for a webhook whose cache lacks the namespace's policy. */
  async function ask(
    name: string | Partial<api.Metadata>,
    spec: RequestSpec,
    client = alice,
  ): Promise<Followed> {
    const metadata = { namespace, ...(typeof name === 'string' ? { name } : name) };
    const outcome = await until('the policy to arrive', () =>
      client.create<StoredRequest>(api.requests, { metadata, spec }).catch((error: unknown) => {
        return isApiError(error, 400, 403) && error.message.includes('NoNamespacePolicy')
          ? undefined
          : (error as Error);
      }),
    );
    if (outcome instanceof Error) throw outcome;
    return follow(cluster.admin, outcome);
  }

  return { namespace, setPolicy, ask };
}
