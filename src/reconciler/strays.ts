import { LABEL } from '../api/names.ts';
import type { StoredRequest } from '../api/request.ts';
import { type KubeObject, networkPolicies, pods, requests } from '../api/resources.ts';
import { isOver } from './pods.ts';
import { requestUidOf } from './workload-cache.ts';
import type { Pod } from './workload-types.ts';
import type { World } from './world.ts';

/** NetworkPolicies have no owner, so one stays behind when a request goes without its finalizer having done its work. */
export const strayPolicies = ({ workloads, requests }: World): KubeObject[] =>
  workloads.networkPolicies().filter((policy) => !requests.withUid(requestUidOf(policy) ?? ''));

/** Deletes one, if the API server confirms that neither its request nor a running pod is left. */
export async function removeStray(policy: KubeObject, { client, audit }: World): Promise<void> {
  const { namespace = '', name, uid, labels } = policy.metadata;
  const owner = requestUidOf(policy) ?? '';
  const agents = await client.list<Pod>({
    resource: pods,
    namespace,
    labelSelector: `${LABEL.name}=${name}`,
  });
  if (!agents.every(isOver)) return;
  const all = await client.list<StoredRequest>({ resource: requests, namespace });
  if (all.some(({ metadata }) => metadata.uid === owner)) return;
  if (await client.delete(networkPolicies, policy.metadata, { uid }))
    audit({
      event: 'end',
      namespace,
      name: labels?.[LABEL.request] ?? '',
      uid: owner,
      agent: name,
      phase: 'Cancelled',
      reason: 'Deleted',
    });
}
