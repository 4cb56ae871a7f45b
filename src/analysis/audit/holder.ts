import { identityRef, type Lineage, type Revoked } from '../../api/decision.ts';
import { sortedSet } from '../../api/lists.ts';
import type { Scope } from '../../api/manifest.ts';
import type { Phase } from '../../api/status.ts';
import { hostMatcher } from '../../scope/hosts.ts';
import { nameMatcher, type Matcher } from '../../scope/pattern.ts';

export interface Finding {
  reason:
    | 'MissingStamp'
    | 'InvalidStamp'
    | 'UnknownKey'
    | 'BeyondStamp'
    | 'Unapproved'
    | 'BeyondPolicy'
    | 'PolicyUnavailable'
    | 'WouldLose'
    | 'WouldStop'
    | 'WouldRefuse';
  message: string;
}

/** One row of an audit, whether it comes from a cluster, an export or the logs. */
export interface Holder {
  namespace: string;
  name: string;
  uid: string;
  /** Null if the request has no readable stamp. */
  requester: string | null;
  root: string | null;
  /** The agents above it, oldest first. */
  ancestors: string[];
  image: string | null;
  phase: Phase;
  startedAt: string | null;
  /** Only the logs say when the last pod ended. */
  endedAt: string | null;
  /** What was admitted, less what is revoked and out of its reach. */
  holds: Scope;
  /** Every Secret that its pod is given: credentials, the model's key and the pull secret. */
  secrets: string[];
  /** Every host that the proxy opens: egress and the model's. */
  hosts: string[];
  /** What policy has taken away, or in a preview would take away. */
  lost: Revoked[];
  approvers: string[];
  findings: Finding[];
}

/** Who made a request: its parent if it has one, and otherwise the root. */
export function requesterOf(namespace: string, { root, ancestors }: Lineage): string {
  const parent = ancestors.at(-1);
  return identityRef(parent ? { type: 'agent', namespace, name: parent.name } : root);
}

/** Each is a list of patterns, of which one must match. */
export interface Filters {
  name?: string[];
  requester?: string[];
  capability?: string[];
  credential?: string[];
  host?: string[];
}

export type Filterable = Pick<
  Holder,
  'namespace' | 'name' | 'requester' | 'root' | 'ancestors' | 'holds' | 'secrets' | 'hosts'
>;

/** `agent:team1/planner` also answers to `team1/planner` and `planner`, `user:alice` to `alice`, and a dynamic agent to its request's name. */
const spellings = (ref: string | null): string[] =>
  ref === null
    ? []
    : [
        ref,
        ref.replace(/^\w+:/, ''),
        ref.replace(/^(agent|workflow):[^/]*\//, ''),
        ref.replace(/^agent:[^/]*\/dyn-(.*)-\w+$/, '$1'),
      ];

export function matching(filters: Filters): (row: Filterable) => boolean {
  const test = (
    patterns: string[] | undefined,
    values: (row: Filterable) => string[],
    compile: (patterns: string[]) => Matcher = nameMatcher,
  ) => {
    const matcher = patterns && compile(patterns);
    return (row: Filterable) => !matcher || values(row).some((value) => matcher.covers(value));
  };
  const tests = [
    test(filters.name, ({ name }) => [name]),
    test(filters.requester, ({ namespace, requester, root, ancestors }) =>
      [requester, root, ...ancestors.map((name) => identityRef({ type: 'agent', namespace, name }))].flatMap(
        spellings,
      ),
    ),
    test(filters.capability, ({ holds }) => holds.capabilities),
    test(filters.credential, ({ secrets }) => secrets),
    test(
      filters.host,
      ({ hosts }) => hosts,
      (patterns) => hostMatcher(patterns, 'restrict'),
    ),
  ];
  return (row) => tests.every((passes) => passes(row));
}

/** The gateway stops honouring a capability or host at once. What is in the pod stays there until the pod has ended. */
export function reach(
  scope: Scope,
  modelHost: string | undefined,
  revoked: readonly Revoked[],
): Pick<Holder, 'holds' | 'hosts'> {
  const isLost = (kind: Revoked['kind'], item: string | null) =>
    revoked.some((each) => each.kind === kind && each.item === item);
  const capabilities = scope.capabilities.filter((item) => !isLost('capabilities', item));
  const egress = scope.egress.filter((item) => !isLost('egress', item));
  return {
    holds: { ...scope, capabilities, egress },
    hosts: sortedSet([...egress, ...(modelHost && !isLost('model', scope.model) ? [modelHost] : [])]),
  };
}
