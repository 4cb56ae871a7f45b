import { secrets } from '../api/resources.ts';
import type { KubeClient } from '../kube/client.ts';
import { objectOf } from './resources.ts';

/** The Secrets that `remit certs` keeps. They belong to no Helm release, so no upgrade can change them. */
export const SECRET = {
  authority: 'remit-webhook-ca',
  serving: 'remit-webhook-tls',
  stampKeys: 'remit-stamp-keys',
  tokenKeys: 'remit-token-keys',
} as const;

/** The name of the account, Job and Lease of `remit certs`. */
export const CERTS = 'remit-certs';

/** What each step of `remit certs` works with. */
export interface Upkeep {
  client: KubeClient;
  namespace: string;
  /** Waits until every pod and API server has seen what was last written. */
  settle: () => Promise<void>;
  report: (message: string) => void;
}

export async function readSecret(
  { client, namespace }: Upkeep,
  name: string,
): Promise<Partial<Record<string, string>>> {
  const secret = await client.get<{ data?: Record<string, string> }>(secrets, { namespace, name });
  const entries = Object.entries(secret?.data ?? {});
  return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
}

/** Replaces all of its data, and keeps its labels, annotations and type. */
export async function writeSecret(
  { client, namespace }: Upkeep,
  name: string,
  data: Record<string, string>,
): Promise<void> {
  const existing = await client.get(secrets, { namespace, name });
  if (existing) await client.replace(secrets, { ...existing, data: {}, stringData: data });
  else await client.create(secrets, objectOf(secrets, { namespace, name }, { stringData: data }));
}
