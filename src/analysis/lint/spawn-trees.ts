import { sortedSet } from '../../api/lists.ts';
import type { Policy } from '../../policy/compile.ts';
import { rulesNaming, strictest, type NamingRule, type SpawnCap } from '../../policy/spawns.ts';
import type { PolicySet } from '../policy-set.ts';
import { appliesIn, namespacesNamed } from './conditions.ts';
import { globsMeet } from './patterns.ts';

/** Upper bounds on the descendants of one first agent. */
export interface SpawnTree {
  /** Null for a namespace that has no policy of its own. */
  namespace: string | null;
  /** A name or a pattern, as in `parents`. */
  parent: string;
  depth: number;
  /** In all, if each agent keeps to one session. */
  perSession: number;
  /** Running at one time, whatever sessions they claim. */
  atOnce: number;
}

interface Candidate {
  policy: Policy;
  surely: boolean;
}

export function spawnTrees(set: PolicySet, now: number): SpawnTree[] {
  return [...set.namespaces, undefined].flatMap((namespace) => {
    const candidates = (policies: readonly Policy[]) =>
      policies.flatMap((policy): Candidate[] => {
        const isListedAlready =
          namespace === undefined && namespacesNamed(policy)?.every((name) => set.namespaces.includes(name));
        const applies = policy.enforced && !isListedAlready && appliesIn(policy, namespace, set, now);
        return applies === false ? [] : [{ policy, surely: applies === true }];
      });
    const policies = set.view.policies(namespace ?? '');
    const platform = candidates(policies.platform);
    const optional =
      !policies.namespace.some(({ enforced }) => enforced) &&
      platform.some(({ policy }) => policy.spec.namespacePolicy === 'optional');
    const tiers = optional ? [platform] : [platform, candidates(policies.namespace)];

    const parents = sortedSet(
      tiers.flat().flatMap(({ policy }) => policy.spawns.flatMap(({ source }) => source.parents)),
    );
    const named = (tier: Candidate[], parent: string) =>
      tier.some(({ policy }) => rulesNaming(policy, parent).length > 0);
    const listed = parents.filter((parent) => tiers.every((tier) => named(tier, parent)));
    // Two patterns can meet without either covering the other; the namespace's then stands for what they share.
    const partial = (tiers[1] ?? [])
      .flatMap(({ policy }) => policy.spawns.flatMap(({ source }) => source.parents))
      .filter(
        (parent) =>
          !named(platform, parent) &&
          mayName(platform, parent).some(
            ({ spawn }) => !spawn.source.parents.some((each) => listed.includes(each)),
          ),
      );

    return sortedSet([...listed, ...partial]).map((parent) => {
      const cap = (name: SpawnCap) => Math.min(...tiers.map((tier) => loosest(tier, parent, name)));
      const depth = cap('maxDepth');
      const closed = cap('maxCreationsPerSession') * cap('maxCreationsPerHour') * cap('maxConcurrent') === 0;
      const size = (width: number) =>
        closed
          ? 0
          : Array.from({ length: depth }, (_, level) => width ** (level + 1)).reduce((a, b) => a + b);
      return {
        namespace: namespace ?? null,
        parent,
        depth,
        perSession: size(cap('maxCreationsPerSession')),
        atOnce: size(cap('maxConcurrent')),
      };
    });
  });
}

const mayName = (tier: Candidate[], parent: string): NamingRule[] =>
  tier.flatMap(({ policy }) =>
    policy.spawns
      .filter(({ source }) => source.parents.some((each) => globsMeet(each, parent)))
      .map((spawn) => ({ policy, spawn })),
  );

/** The rules that always name the parent bind it. Without any, the most generous of those that might does. */
function loosest(tier: Candidate[], parent: string, cap: SpawnCap): number {
  const certain = tier.flatMap(({ policy, surely }) => (surely ? rulesNaming(policy, parent) : []));
  return certain.length > 0
    ? strictest(certain, cap)
    : Math.max(...mayName(tier, parent).map((rule) => strictest([rule], cap)));
}
