import {
  crds,
  type KubeObject,
  ledgers,
  namespacePolicies,
  namespaces,
  platformPolicies,
  projects,
  requests,
  SANDBOX_CRD,
  SANDBOX_VERSIONS,
  sandboxes,
  type Selection,
} from '../api/resources.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { snapshot } from '../kube/watch.ts';
import { selectionsOf } from '../resolve/inventory.ts';

/** Reads a page at a time. */
export async function readCluster(
  client: KubeClient,
  selections: readonly Selection[],
  onProgress?: (count: number) => void,
): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];

  const put = (object: KubeObject) => {
    objects.push(object);
    onProgress?.(objects.length);
  };
  await snapshot(client, selections, { put }).catch((error: unknown) => {
    if (!isApiError(error, 403)) throw error;
    throw new Error(`${error.message}. This takes the ClusterRole remit-auditor, bound across the cluster.`);
  });
  return objects;
}

/** What decisions in one namespace depend on. Only an agent's request depends on other requests and on ledgers. */
export async function readView(
  client: KubeClient,
  namespace: string,
  forAgent: boolean,
): Promise<KubeObject[]> {
  const kinds = [
    platformPolicies,
    namespacePolicies,
    namespaces,
    projects,
    ...(forAgent ? [requests, ledgers] : []),
  ];
  const objects = await readCluster(client, selectionsOf(kinds, namespace));
  // Discovery is open to all, and reading CRDs is not.
  const served = await Promise.all(SANDBOX_VERSIONS.map((version) => client.serves(sandboxes(version))));
  return served.includes(true) ? [...objects, { ...crds, metadata: { name: SANDBOX_CRD } }] : objects;
}
