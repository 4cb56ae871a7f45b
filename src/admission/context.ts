import type { AuditRecord } from '../api/log.ts';
import type { KubeClient } from '../kube/client.ts';
import type { ClusterView } from '../resolve/view.ts';
import type { Signer } from '../signing/keys.ts';
import type { Caches } from './caches.ts';

/** What the webhooks' handlers are given. */
export interface Admission {
  caches: Caches;
  client: KubeClient;
  keys: { readonly current: Signer };
  systemNamespace: string;
  record: (entry: AuditRecord) => void;
  /** Charges a namespace for CEL steps spent on its policies. */
  charge: (namespace: string, steps: number) => void;
}

export const reviewContext = ({ systemNamespace }: Admission, view: ClusterView) => ({
  view,
  systemNamespace,
  now: Date.now(),
});
