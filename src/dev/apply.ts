import type { KubeObject, Resource } from '../api/resources.ts';
import { groupPath, type KubeClient } from '../kube/client.ts';

interface Discovery {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

/** Applies objects of any kinds, in order. */
export async function applyAll(client: KubeClient, objects: readonly KubeObject[]): Promise<void> {
  for (const object of objects) await client.apply(await resourceOf(client, object), object);
}

async function resourceOf(client: KubeClient, { apiVersion, kind }: KubeObject): Promise<Resource> {
  const { resources } = await client.request<Discovery>({ path: groupPath({ apiVersion }) });
  const found = resources.find((resource) => resource.kind === kind && !resource.name.includes('/'));
  if (!found) throw new Error(`The cluster has no ${kind} in ${apiVersion}.`);
  return { apiVersion, kind, plural: found.name, namespaced: found.namespaced };
}
