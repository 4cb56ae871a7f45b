import type { StoredRequest } from '../api/request.ts';
import * as api from '../api/resources.ts';
import type { ObjectRef } from '../api/status.ts';
import type { KubeClient } from '../kube/client.ts';
import { requestUidOf } from './workload-cache.ts';

const KINDS = [
  api.deployments,
  api.jobs,
  ...api.SANDBOX_VERSIONS.map(api.sandboxes),
  api.services,
  api.serviceAccounts,
  api.secrets,
  api.configMaps,
  api.claims,
  api.networkPolicies,
  api.agentRuntimes,
  api.httpRoutes,
];

export function resourceOf({ apiVersion, kind }: ObjectRef): api.Resource {
  const resource = KINDS.find((each) => each.kind === kind && each.apiVersion === apiVersion);
  if (!resource) throw new Error(`Remit makes no ${kind} of ${apiVersion}.`);
  return resource;
}

/** The object, if it exists and was made for this request. Not for Secrets, which the reconciler may not read. */
export async function findOwn<T extends api.KubeObject = api.KubeObject>(
  client: KubeClient,
  { metadata: { namespace, uid } }: StoredRequest,
  ref: ObjectRef,
): Promise<T | undefined> {
  const found = await client.get<T>(resourceOf(ref), { namespace, name: ref.name });
  return found && requestUidOf(found) === uid ? found : undefined;
}
