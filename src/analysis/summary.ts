import { identityRef, type Ancestor, type Dropped, type Revoked } from '../api/decision.ts';
import { reachableSecrets, type Scope } from '../api/manifest.ts';
import type { StoredRequest } from '../api/request.ts';
import type { Phase } from '../api/status.ts';
import { awaitsApproval, recorded } from './recorded.ts';

/** A request as the tree and the dashboard list it. */
export interface Summary {
  uid: string;
  namespace: string;
  name: string;
  version: string;
  createdAt: string;
  phase: Phase;
  reason: string | null;
  awaitsApproval: boolean;
  /** Such as `user:alice`. Null if the request has no readable stamp. */
  root: string | null;
  ancestors: Ancestor[];
  scope: Scope;
  /** For searching: every Secret that its pod is given, and its model's URL. */
  extras: string[];
  dropped: Pick<Dropped, 'kind' | 'item'>[];
  revoked: Pick<Revoked, 'kind' | 'item'>[];
}

export function summarize(request: StoredRequest): Summary {
  const { uid, namespace, name, resourceVersion, creationTimestamp } = request.metadata;
  const { status, lineage, scope, dropped } = recorded(request);
  const manifest = status.admitted?.manifest;
  return {
    uid,
    namespace,
    name,
    version: resourceVersion,
    createdAt: creationTimestamp,
    phase: status.phase ?? 'Pending',
    reason: status.reason ?? null,
    awaitsApproval: awaitsApproval(status),
    root: lineage ? identityRef(lineage.root) : null,
    ancestors: lineage?.ancestors ?? [],
    scope,
    extras: manifest ? [...reachableSecrets(manifest), manifest.modelRoute?.baseUrl ?? ''] : [],
    dropped: dropped.map(({ kind, item }) => ({ kind, item })),
    revoked: (status.revoked ?? []).map(({ kind, item }) => ({ kind, item })),
  };
}
