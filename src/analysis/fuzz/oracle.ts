import { describeRefusal, type Kind } from '../../api/decision.ts';
import { digest } from '../../api/digest.ts';
import type { Manifest } from '../../api/manifest.ts';
import type { Limits } from '../../api/policy.ts';
import { compareQuantities } from '../../api/quantity.ts';
import type { Policy, Rule } from '../../policy/compile.ts';
import { ceilingOf, decide } from '../../policy/decide.ts';
import type { Policies } from '../../policy/situation.ts';
import { PLATFORM_SPAWN_DEFAULTS, rulesNaming, type SpawnCap } from '../../policy/spawns.ts';
import type { Review } from '../../resolve/review.ts';
import { ALL_KINDS, itemsOf, KINDS } from '../../scope/kinds.ts';
import { breaches, type Breach, type Nevers } from '../never.ts';
import type { Turn } from '../scenario.ts';
import type { Step } from '../suite.ts';

type Admitted = Review & { allowed: true };

/**
 * What is wrong with the answers to a scenario. Bounds are checked against the manifest and the policies' own lists,
 * without the judges that made the decision, so that a fault in those would show.
 */
export function violations(turns: readonly Turn[], policies: Policies, nevers: readonly Nevers[]): Breach[] {
  return turns.flatMap(({ step, review }, index) => {
    if (!review.allowed) return failures(review);
    const applied = [...policies.platform, ...policies.namespace].filter(({ id }) => id in review.policies);
    const parent = turns[index - 1]?.review;
    return [
      ...failures(review),
      ...breaches(nevers, review),
      ...beyondScope(review, applied, parent?.allowed ? parent.manifest : undefined),
      ...beyondLimits(review.manifest, applied),
      ...beyondCaps(review, step, applied),
      ...unstable(review, policies),
    ];
  });
}

/** A fault's message starts with its tier, policy and field, which is what tells one from another. */
const FAULT =
  /^(?:audit: .*? would (?:warn|refuse): (?:PolicyError: spec: )?)?((?:platform|namespace) policy \S+, spec[^:\s]*): /;

function failures({ refusals, warnings, audit, situation }: Turn['review']): Breach[] {
  const messages = [
    ...refusals.flatMap(({ reason, message }) => (reason === 'PolicyError' ? message : [])),
    ...warnings,
    ...audit,
  ];
  return messages.flatMap((message) => {
    const place = FAULT.exec(message)?.[1];
    if (place === undefined) return [];
    const namespace = place.startsWith('namespace') ? situation?.metadata.namespace : undefined;
    return { id: `${namespace ?? ''} ${place}`, message: `an expression fails: ${message}` };
  });
}

function beyondScope(
  { manifest, situation, reasoning }: Admitted,
  applied: Policy[],
  parent?: Manifest,
): Breach[] {
  const lists = (rule: Rule, kind: Kind, item: string) => rule.matchers[kind]?.covers(item) === true;
  const tiers = [...new Set(applied.map(({ tier }) => tier))];
  const first = situation.lineage.ancestors[0];
  const bounds = first
    ? applied
        .flatMap((policy) => rulesNaming(policy, first.name))
        .flatMap(({ spawn }) => [spawn.holds ?? [], spawn.pool ?? []].flat())
    : [];
  const parentItems = parent && itemsOf(parent);

  const tests: Record<string, (kind: Kind, item: string) => boolean> = {
    'was not asked for': (kind, item) =>
      !reasoning.wishes.some((wish) => wish.kind === kind && wish.item === item),
    'is on no allow list of one tier': (kind, item) =>
      tiers.some(
        (tier) =>
          !applied.some(
            (policy) => policy.tier === tier && policy.allow.some((rule) => lists(rule, kind, item)),
          ),
      ),
    'is denied without condition': (kind, item) =>
      applied.some(({ deny }) => deny.some((rule) => !rule.when && !rule.where && lists(rule, kind, item))),
    "is outside the parent's holds or pool": (kind, item) =>
      !KINDS[kind].policyOnly && bounds.some((rule) => !lists(rule, kind, item)),
    'is not held by the parent': (kind, item) =>
      !KINDS[kind].policyOnly && parentItems?.[kind].includes(item) === false,
  };
  const held = itemsOf(manifest);
  return Object.entries(tests).flatMap(([id, isWrong]) =>
    ALL_KINDS.flatMap((kind) =>
      held[kind]
        .filter((item) => isWrong(kind, item))
        .map((item) => ({ id, message: `${kind} ${item} is granted, but ${id}` })),
    ),
  );
}

function beyondLimits({ limits }: Manifest, applied: Policy[]): Breach[] {
  return applied.flatMap(({ id, spec }) =>
    Object.entries(spec.limits ?? {}).flatMap(([key, limit]) => {
      const value = limits[key as keyof Limits];
      const within = value === undefined ? key === 'storage' : compareQuantities(value, limit) <= 0;
      return within
        ? []
        : {
            id: `limit ${key}`,
            message: `${key} is ${value ?? 'unlimited'}, above the limit of ${limit} in ${id}`,
          };
    }),
  );
}

function beyondCaps(
  { situation: { lineage } }: Admitted,
  { spawned = {} }: Step,
  applied: Policy[],
): Breach[] {
  const [first] = lineage.ancestors;
  if (!first) return [];
  const reached: Record<SpawnCap, number> = {
    maxDepth: lineage.ancestors.length,
    maxCreationsPerSession: (spawned.inSession ?? 0) + 1,
    maxCreationsPerHour: (spawned.lastHour ?? 0) + 1,
    maxConcurrent: (spawned.running ?? 0) + 1,
  };
  return applied
    .flatMap((policy) => rulesNaming(policy, first.name))
    .flatMap(({ policy, spawn }) =>
      (Object.keys(reached) as SpawnCap[]).flatMap((cap) => {
        const limit =
          spawn.source[cap] ?? (policy.tier === 'platform' ? PLATFORM_SPAWN_DEFAULTS[cap] : Infinity);
        return reached[cap] > limit
          ? { id: `cap ${cap}`, message: `a child is admitted past the ${cap} of ${limit} in ${policy.id}` }
          : [];
      }),
    );
}

/** The validating webhook and the reconciler decide again under the first decision's ceiling, and must agree with it. */
function unstable(review: Admitted, policies: Policies): Breach[] {
  const again = decide(review.situation, policies, { ceiling: ceilingOf(review) });
  if (again.allowed && digest(again.manifest) === digest(review.manifest)) return [];
  const outcome = again.allowed
    ? 'gives another manifest'
    : `refuses: ${again.refusals.map(describeRefusal).join('; ')}`;
  return [{ id: 'ceiling', message: `deciding again within what was admitted ${outcome}` }];
}
