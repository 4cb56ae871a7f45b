import { text } from 'node:stream/consumers';
import type { KubeClient } from '../../src/kube/client.ts';

/** What the control plane asks for by itself, and what keeps a leader in office. */
const ROUTINE = /resource="(|leases|endpoints|endpointslices)"|verb="WATCH"/;

export const WRITES = /verb="(POST|PUT|PATCH|APPLY|DELETE)"/;

async function callsSoFar(admin: KubeClient, only: RegExp): Promise<number> {
  const lines = (await text(await admin.stream({ path: '/metrics' }))).split('\n');
  return lines
    .filter((line) => line.startsWith('apiserver_request_total{') && only.test(line) && !ROUTINE.test(line))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}

/** The calls that the API server answers during `work`, by its own count. */
export async function callsDuring(
  admin: KubeClient,
  work: () => Promise<unknown>,
  only = /./,
): Promise<number> {
  const before = await callsSoFar(admin, only);
  await work();
  return (await callsSoFar(admin, only)) - before;
}
