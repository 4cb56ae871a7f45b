import type { Manifest, Network, Scope } from './manifest.ts';
import type { Feature } from './policy.ts';

export const REASONS = [
  'UnsupportedDeploymentMethod',
  'UnsupportedProtocol',
  'UnsupportedWorkloadType',
  'InvalidRequest',
  'NoPlatformPolicy',
  'NoNamespacePolicy',
  'ImageNotAllowed',
  'ReferenceNotAllowed',
  'FeatureNotAllowed',
  'RequirementFailed',
  'LimitExceeded',
  'ScopeNarrowed',
  'PolicyError',
  'UntrustedParent',
  'SpawnNotAllowed',
  'SpawnLimitReached',
  'EnvironmentNotAllowed',
  'InvalidStamp',
  'ImmutableField',
  'ApprovalNotAllowed',
] as const;

export type Reason = (typeof REASONS)[number];

export interface Refusal {
  reason: Reason;
  field: string;
  message: string;
}

export const refusal = (reason: Reason, field: string, message: string): Refusal => ({
  reason,
  field,
  message,
});

export const describeRefusal = ({ reason, field, message }: Refusal): string =>
  `${reason}: ${field}: ${message}`;

/** The kinds of thing that policy judges. `src/scope/kinds.ts` has a row for each. */
export type Kind = keyof Scope | 'images' | 'features' | 'configMaps' | 'imagePullSecrets' | 'audiences';

/** Literals in canonical form, by kind. */
export type Items = Record<Kind, readonly string[]>;

/** An item that was asked for and not allowed. */
export interface Dropped {
  kind: Kind;
  item: string;
  /** `admission`: policy allows it now, but did not when the request was created. */
  by: 'platform' | 'namespace' | 'parent' | 'admission';
  /** Both are null when the cause is that no rule allows the item. */
  policy: string | null;
  rule: string | null;
  message: string;
}

/** Something admitted that is no longer allowed; or, of the agent's network, a range denied or an address closed since. */
export interface Revoked extends Omit<Dropped, 'kind'> {
  kind: Kind | keyof Network;
}

export function describeDrop({ kind, item, by, policy, rule, message }: Revoked): string {
  const source = policy === null ? by : `${by} policy ${policy}${rule === null ? '' : `, rule ${rule}`}`;
  return `${kind} ${item} (${source}): ${message}`;
}

export interface Identity {
  type: 'user' | 'workflow' | 'agent';
  /** A username, or the short name of a ServiceAccount. */
  name: string;
  /** Empty for a user. */
  namespace: string;
  groups: string[];
  extra: Record<string, string[]>;
}

/** `user:alice`, `workflow:NAMESPACE/NAME` or `agent:NAMESPACE/NAME`. */
export const identityRef = ({
  type,
  namespace,
  name,
}: Pick<Identity, 'type' | 'namespace' | 'name'>): string =>
  type === 'user' ? `user:${name}` : `${type}:${namespace}/${name}`;

export interface Ancestor {
  /** The ServiceAccount of a static agent, or the generated name of a dynamic one. */
  name: string;
  /** The request behind a dynamic agent. */
  request?: { name: string; uid: string };
}

export interface Lineage {
  /** Who policy is evaluated for. */
  root: Identity;
  /** From the first agent down to the parent. Empty for a request that no agent made. */
  ancestors: Ancestor[];
  /** The parent's session. */
  session?: string;
}

export interface ApprovalRequirement {
  /** Such as `platform/baseline/writes`. */
  rule: string;
  count: number;
  /** Empty: anyone with the verb `approve`. */
  approverGroups: string[];
  deadlineSeconds: number;
  message?: string;
}

/** What the `spawns` rules that name a parent come to. */
export interface SpawnTerms {
  maxCreationsPerSession: number;
  maxCreationsPerHour: number;
  maxConcurrent: number;
  /** The result must meet every one. */
  resultSchemas: Record<string, unknown>[];
  onComplete: { key: string; value: unknown }[];
}

/** The most that deciding again may grant, so that loosening policy never adds to what was admitted. */
export interface Ceiling {
  scope: Scope;
  features: Feature[];
  network: Network;
  limits: Manifest['limits'];
  approvals: ApprovalRequirement[];
  /** The host and Secret of the model's route. */
  route?: string;
}
