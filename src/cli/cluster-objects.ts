import type { KubeObject, Resource } from '../api/resources.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { snapshot } from '../kube/watch.ts';
import { viewSelections } from '../resolve/inventory.ts';

/** Some kinds of the objects that decisions depend on, for one namespace or all, read a page at a time. */
export async function readCluster(
  client: KubeClient,
  namespace: string | undefined,
  kinds: readonly Resource[],
  onProgress?: (count: number) => void,
): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  const selections = viewSelections(namespace).filter(({ resource }) => kinds.includes(resource));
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
