import { refusal, type ApprovalRequirement, type Refusal, type SpawnTerms } from '../api/decision.ts';
import { sortedSet } from '../api/lists.ts';
import { KINDS, listOf } from '../scope/kinds.ts';
import { isLiteral } from '../scope/pattern.ts';
import { requirement } from './approvals.ts';
import type { Policy, Spawn, Tier } from './compile.ts';
import type { Evaluation } from './evaluation.ts';
import { unnamed, type Judge } from './judges.ts';
import type { Situation } from './situation.ts';

export const PLATFORM_SPAWN_DEFAULTS = {
  maxCreationsPerSession: 3,
  maxCreationsPerHour: 60,
  maxConcurrent: 10,
  maxDepth: 1,
};

export type SpawnCap = keyof typeof PLATFORM_SPAWN_DEFAULTS;

/** A `spawns` rule that names the parent. */
export interface NamingRule {
  policy: Policy;
  spawn: Spawn;
}

export const rulesNaming = (policy: Policy, firstAgent: string): NamingRule[] =>
  policy.spawns.filter(({ parents }) => parents.covers(firstAgent)).map((spawn) => ({ policy, spawn }));

/** The strictest value. A platform rule that is silent means the default; a namespace rule that is silent sets no bound. */
export const strictest = (rules: readonly NamingRule[], cap: SpawnCap): number =>
  rules.reduce(
    (least, { policy, spawn }) =>
      Math.min(
        least,
        spawn.source[cap] ?? (policy.tier === 'platform' ? PLATFORM_SPAWN_DEFAULTS[cap] : Infinity),
      ),
    Infinity,
  );

export function approvalsOf(rules: readonly NamingRule[]): ApprovalRequirement[] {
  return rules.flatMap(({ policy, spawn }) => {
    const approval = spawn.source.approval ?? (policy.tier === 'platform' ? {} : { count: 0 });
    return approval.count === 0 ? [] : requirement(`${policy.id}/spawns/${spawn.name}`, approval);
  });
}

/** What the rules about a parent mean for its child. */
export interface Parenthood {
  refusals: Refusal[];
  judge: Judge;
  terms: SpawnTerms;
  approvals: ApprovalRequirement[];
  /** The workspace of a child that names none. */
  workspace?: string;
}

/** `tiers` holds the applicable policies of each tier that has a say. */
export function parenthood(
  { lineage, parent, spec }: Situation,
  tiers: Map<Tier, Evaluation[]>,
): Parenthood | undefined {
  const [first] = lineage.ancestors;
  if (!first) return undefined;

  const rules = [...tiers.values()]
    .flat()
    .flatMap((evaluation) =>
      rulesNaming(evaluation.policy, first.name).map((rule) => ({ ...rule, evaluation })),
    );
  const silent = [...tiers.keys()].filter((tier) => !rules.some(({ policy }) => policy.tier === tier));
  const refusals = silent.map((tier) =>
    refusal(
      'SpawnNotAllowed',
      'spec.parent',
      `no spawns rule of the ${tier} tier names the agent ${first.name}; ask an admin to add one`,
    ),
  );
  if (spec.mode !== 'subagent') {
    refusals.push(
      refusal('SpawnNotAllowed', 'spec.mode', 'an agent creates only subagents; set mode: subagent'),
    );
  }
  const maxDepth = strictest(rules, 'maxDepth');
  if (lineage.ancestors.length > maxDepth) {
    const message = `the child would be at depth ${lineage.ancestors.length}, and maxDepth is ${maxDepth}; do the work without a subagent`;
    refusals.push(refusal('SpawnNotAllowed', 'spec.parent', message));
  }

  const bounds = rules.flatMap(({ policy, spawn, evaluation }) =>
    (['holds', 'pool'] as const).flatMap((key) => {
      const rule = spawn[key];
      return rule ? { key, rule, policy, evaluation, inForce: evaluation.inForce(rule) } : [];
    }),
  );
  const holds = bounds.filter(({ key }) => key === 'holds');
  const claims = sortedSet(
    holds.flatMap(({ rule }) => rule.source.workspaces?.filter(isLiteral) ?? []),
  ).filter((claim) => holds.every(({ rule }) => rule.matchers.workspace?.covers(claim)));

  const judge: Judge = {
    by: 'parent',
    objection(kind, item) {
      if (KINDS[kind].policyOnly) return undefined;
      if (silent[0]) return unnamed(`no spawns rule of the ${silent[0]} tier names the parent`);
      if (!parent?.holds && holds.length === 0)
        return unnamed('the parent holds nothing, since no spawns rule for it has holds');
      if (parent?.holds?.[kind].includes(item) === false) return unnamed('the parent does not hold it');
      const bound = bounds.find(
        ({ rule, evaluation, inForce }) => !inForce || !evaluation.covers(rule, kind, item),
      );
      const message =
        bound?.key === 'pool' ? "it is outside the parent's pool" : 'the parent does not hold it';
      return bound && { policy: bound.policy.name, rule: bound.rule.name, message };
    },
  };

  return {
    refusals,
    judge,
    approvals: approvalsOf(rules),
    workspace: parent?.holds ? parent.holds.workspace[0] : claims.length === 1 ? claims[0] : undefined,
    terms: {
      maxCreationsPerSession: strictest(rules, 'maxCreationsPerSession'),
      maxCreationsPerHour: strictest(rules, 'maxCreationsPerHour'),
      maxConcurrent: strictest(rules, 'maxConcurrent'),
      resultSchemas: rules.flatMap(({ spawn }) => listOf(spawn.source.resultSchema)),
      // The platform's writes come last, so they win where both tiers name a key.
      onComplete: rules.toReversed().flatMap(({ spawn }) => spawn.source.onComplete ?? []),
    },
  };
}
