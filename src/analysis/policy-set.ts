import type { Policy, Rule } from '../policy/compile.ts';
import type { ClusterView } from '../resolve/view.ts';

/** Policies that are applied together, as in one cluster. */
export interface PolicySet {
  view: ClusterView;
  /** Every namespace that the files define or that has a policy. */
  namespaces: string[];
  /** Those that have a Namespace object, so that their labels are known. */
  defined: ReadonlySet<string>;
}

/** A policy, with its namespace if it has one. */
export interface Placed {
  policy: Policy;
  namespace?: string;
}

export const policiesOf = ({ view, namespaces }: PolicySet): Placed[] => [
  ...view.platformPolicies().map((policy) => ({ policy })),
  ...namespaces.flatMap((namespace) =>
    view.policies(namespace).namespace.map((policy) => ({ policy, namespace })),
  ),
];

/** Every selector of a policy. */
export const selectorsOf = ({ allow, deny, approvals, spawns }: Policy): Rule[] => [
  ...allow,
  ...deny,
  ...approvals,
  ...spawns.flatMap(({ holds, pool }) => [holds, pool].filter((bound) => bound !== undefined)),
];
