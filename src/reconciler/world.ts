import type { AuditRecord } from '../api/log.ts';
import type { StoredRequest } from '../api/request.ts';
import type { KubeObject, Resource } from '../api/resources.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Settings } from '../materialize/settings.ts';
import type { Verifier } from '../signing/keys.ts';
import type { Announce } from './events.ts';
import type { LedgerKeeper } from './ledger-keeper.ts';
import type { Memories } from './memory.ts';
import type { RequestCache } from './request-cache.ts';
import type { Views } from './views.ts';
import type { WorkloadCache } from './workload-cache.ts';

/** What an installation decides. */
export interface Configuration {
  agents: Partial<Settings>;
  verifier: () => Verifier;
  /** For calls to agents behind AuthBridge. */
  authBridgeToken?: () => string;
  revocationGraceSeconds: number;
}

/** All that a leader works with. But for the caches and memories, it lasts for one term. */
export interface World extends Configuration {
  /** Refuses every call once the term is over. */
  client: KubeClient;
  /** Aborts when the term is over. */
  signal: AbortSignal;
  /** Aborts when the process has been told to stop. */
  draining: AbortSignal;
  requests: RequestCache;
  workloads: WorkloadCache;
  views: Views;
  ledgers: LedgerKeeper;
  memories: Memories;
  serves: (resource: Resource) => Promise<boolean>;
  /** Those of a namespace that Remit did not make, read live. */
  otherNetworkPolicies: (namespace: string) => Promise<KubeObject[]>;
  wake: (request: StoredRequest) => void;
  announce: Announce;
  audit: (record: AuditRecord) => void;
}
