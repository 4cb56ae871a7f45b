import type { Items, Kind, Lineage } from '../api/decision.ts';
import { sortedSet } from '../api/lists.ts';
import { bind, type Bindings } from '../cel/bindings.ts';
import { Budget } from '../cel/budget.ts';
import { canonicalHost } from '../scope/hosts.ts';
import { accessItems, byKind, canonicalSkill, patternsOf } from '../scope/kinds.ts';
import { isLiteral } from '../scope/pattern.ts';
import type { Policy, Rule } from './compile.ts';
import { Evaluation } from './evaluation.ts';
import type { Policies, Situation } from './situation.ts';
import { rulesNaming, strictest } from './spawns.ts';
import { POLICY_STEPS } from './tiers.ts';

/** What a parent can pass on, of one kind. */
export interface Offer {
  entries: string[];
  /** Whether the entries are the items themselves, and not patterns. */
  literal: boolean;
}

export type Pool = Record<Kind, Offer>;

interface Parent {
  /** The lineage that its child would have. */
  lineage: Lineage;
  /** What it holds now, if it is dynamic. */
  holds?: Items;
  namespaceObject?: Situation['namespaceObject'];
}

/**
 * The most that a parent can pass on, worked out before there is a request. So `when`, `where` and the tiers' own rules
 * have no say here: they may narrow a child further, but no child gets anything beyond this.
 */
export function poolOf(parent: Parent, policies: Policies): Pool {
  const { lineage, holds } = parent;
  const bindings = withoutRequest(parent);
  const shared = new Budget(POLICY_STEPS);
  const rules = [...policies.platform, ...policies.namespace].flatMap((policy) => {
    const naming = policy.enforced ? rulesNaming(policy, lineage.ancestors[0]?.name ?? '') : [];
    const budget = policy.tier === 'platform' ? new Budget(POLICY_STEPS) : shared;
    const applies = naming.length > 0 && matches(policy, bindings, budget);
    return applies === false ? [] : naming.map((rule) => ({ ...rule, certain: applies === true }));
  });
  const certain = rules.filter((rule) => rule.certain);

  const isEmpty =
    !rules.some(({ policy }) => policy.tier === 'platform') ||
    lineage.ancestors.length > strictest(certain, 'maxDepth') ||
    (!holds && !rules.some(({ spawn }) => spawn.holds));
  const bounds = certain.flatMap(({ spawn }) => [spawn.pool ?? [], spawn.holds ?? []].flat());
  return byKind((kind) => offerOf(kind, isEmpty ? [] : holds?.[kind], bounds));
}

function offerOf(kind: Kind, held: readonly string[] | undefined, bounds: Rule[]): Offer {
  const isWithinAll = (entry: string) => bounds.every(({ matchers }) => matchers[kind]?.covers(entry));
  const lists = bounds.map(({ source }) => patternsOf(source, kind));
  const literals = held ?? literalsIn(kind, lists);
  if (literals) return { entries: sortedSet(literals.filter(isWithinAll)), literal: true };
  // Patterns can overlap without one holding the other, and then one of the lists must do.
  const narrowest = lists.flat().filter(isWithinAll);
  const isExact = (list: string[]) => list.every(isWithinAll);
  return { entries: sortedSet(lists.some(isExact) ? narrowest : (lists[0] ?? ['*'])), literal: false };
}

/** The items of the first list that holds no pattern, as requests spell them. */
function literalsIn(kind: Kind, lists: string[][]): string[] | undefined {
  if (kind === 'workspaceAccess') return accessItems('readWrite');
  const itemOf = (entry: string) => {
    if (kind === 'egress') return canonicalHost(entry);
    return isLiteral(entry) ? (kind === 'skills' ? canonicalSkill(entry) : entry) : undefined;
  };
  return lists.map((list) => list.map(itemOf)).find((items) => items.every((item) => item !== undefined));
}

/** Undefined if that depends on the request. */
function matches(policy: Policy, bindings: Bindings, budget: Budget): boolean | undefined {
  const matchAlone = { ...policy, allow: [], deny: [], approvals: [], require: [] };
  const { applies, faults } = new Evaluation(matchAlone, bindings, budget);
  return faults.size > 0 ? undefined : applies;
}

/** What is not known yet fails when it is read, and CEL's `&&` and `||` then say whether it mattered. */
function withoutRequest({ lineage: { root, ancestors }, namespaceObject }: Parent): Bindings {
  const unknown = (): never => {
    throw new Error('not known before the request');
  };
  return bind({
    requester: root,
    parent: { name: ancestors.at(-1)?.name ?? '', depth: ancestors.length - 1 },
    namespaceObject,
    get object() {
      return unknown();
    },
    get image() {
      return unknown();
    },
    get session() {
      return unknown();
    },
    get now() {
      return unknown();
    },
  });
}
