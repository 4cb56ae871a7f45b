import type { Dropped, Kind } from '../api/decision.ts';
import type { Policy, Rule, Tier } from '../policy/compile.ts';
import type { Decision, Reasoning } from '../policy/decide.ts';
import type { Evaluation } from '../policy/evaluation.ts';
import { unnamed, type Objection } from '../policy/judges.ts';
import type { Policies, Situation } from '../policy/situation.ts';
import type { Wish } from '../policy/wishes.ts';
import { KINDS } from '../scope/kinds.ts';
import { remedyFor, type Remedy } from './remedy.ts';

/** What one term of the intersection said about an item. */
export interface Verdict extends Objection {
  by: Dropped['by'];
  allows: boolean;
}

export interface ItemExplanation {
  kind: Kind;
  item: string;
  /** Where the request asks for it. */
  field: string;
  /** `refused`: the request cannot go on without it. An `allowed` item is held only if the request is admitted. */
  outcome: 'allowed' | 'dropped' | 'refused';
  verdicts: Verdict[];
  /** For an item that is not allowed. */
  remedy?: Remedy;
}

/**
 * For each item that a request asks for: what each tier and the parent said, and the smallest change that would admit it.
 * `decision` is a review, or what `decideAgain()` gives; `policies` are the ones that it was made under.
 * Empty if the request was refused before policy was asked.
 */
export function explain(
  decision: Decision & { situation?: Situation },
  policies: Policies,
): ItemExplanation[] {
  const { reasoning, situation } = decision;
  if (!reasoning || !situation) return [];

  const wasAsked = (wish: Wish) =>
    wish.otherwise !== 'ignore' || reasoning.admitted[wish.kind].includes(wish.item);
  return reasoning.wishes.filter(wasAsked).map((wish) => {
    const { kind, item, field, otherwise } = wish;
    const verdicts = [
      tierVerdict('platform', wish, decision, reasoning, policies),
      tierVerdict('namespace', wish, decision, reasoning, policies),
      ...otherVerdicts(wish, reasoning),
    ];
    const silent = verdicts.find(
      ({ by, allows }) => !allows && !reasoning.judges.some((judge) => judge.by === by),
    );
    if (silent) {
      const obstacle = `the ${silent.by} tier needs a policy that applies and works`;
      return { kind, item, field, outcome: 'refused', verdicts, remedy: { changes: [], obstacle } };
    }
    if (reasoning.admitted[kind].includes(item)) return { kind, item, field, outcome: 'allowed', verdicts };
    const outcome = otherwise === 'refuse' || situation.spec.delegation?.strict ? 'refused' : 'dropped';
    return { kind, item, field, outcome, verdicts, remedy: remedyFor(wish, situation, policies) };
  });
}

function tierVerdict(
  tier: Tier,
  { kind, item }: Wish,
  { refusals }: Decision,
  { applicable, judges }: Reasoning,
  policies: Policies,
): Verdict {
  const own = applicable.filter(({ policy }) => policy.tier === tier);
  if (own.length === 0) {
    const optional =
      tier === 'namespace' &&
      !policies.namespace.some(({ enforced }) => enforced) &&
      !refusals.some(({ reason }) => reason === 'NoNamespacePolicy');
    const message = optional ? 'it has no policy, and the platform needs none' : 'no policy applies';
    return { by: tier, allows: optional, ...unnamed(message) };
  }

  const objection = judges.flatMap((judge) => (judge.by === tier && judge.objection(kind, item)) || [])[0];
  if (objection?.rule) return { by: tier, allows: false, ...objection };
  if (objection) {
    const message = [
      objection.message,
      ...own.flatMap((each) => nearMisses(each, kind, item)).slice(0, 3),
    ].join('; ');
    return { by: tier, allows: false, ...unnamed(message) };
  }
  const [grant] = own.flatMap((evaluation) =>
    evaluation.allow
      .filter((rule) => evaluation.covers(rule, kind, item))
      .map((rule) => ({ policy: evaluation.policy.name, rule: rule.name })),
  );
  return { by: tier, allows: true, ...unnamed('allowed'), ...grant };
}

/** The `allow` rules that list the item, and whose condition keeps it out. */
function nearMisses(evaluation: Evaluation, kind: Kind, item: string): string[] {
  const describe = ({ name }: Policy, rule: Rule, key: 'when' | 'where') =>
    `rule ${rule.name} of ${name} lists it, but only ${key} ${rule.source[key]?.trim().replace(/\s+/g, ' ') ?? ''}`;
  return evaluation.policy.allow
    .filter(
      (rule) =>
        rule.matchers[kind]?.covers(item) &&
        !(evaluation.allow.includes(rule) && evaluation.covers(rule, kind, item)),
    )
    .map((rule) => describe(evaluation.policy, rule, evaluation.allow.includes(rule) ? 'where' : 'when'));
}

function otherVerdicts({ kind, item }: Wish, { judges, withheld }: Reasoning): Verdict[] {
  const verdicts = judges.flatMap((judge): Verdict[] => {
    if (judge.by === 'platform' || judge.by === 'namespace') return [];
    const objection = judge.objection(kind, item);
    if (objection) return [{ by: judge.by, allows: false, ...objection }];
    return judge.by === 'parent' && !KINDS[kind].policyOnly
      ? [{ by: 'parent', allows: true, ...unnamed('it may pass this on') }]
      : [];
  });
  // Access can be lost with its workspace, without any judge objecting to it.
  const lost = withheld.find((each) => each.kind === kind && each.item === item);
  if (!lost || judges.some((judge) => judge.objection(kind, item))) return verdicts;
  return [...verdicts, { by: lost.by, allows: false, ...unnamed(lost.message) }];
}
