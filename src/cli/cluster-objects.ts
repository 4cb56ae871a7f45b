import type { KubeObject, Selection } from '../api/resources.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { snapshot } from '../kube/watch.ts';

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
