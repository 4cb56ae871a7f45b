import type { Policy } from '../policy/compile.ts';
import type { Evaluation } from '../policy/evaluation.ts';
import { rulesNaming } from '../policy/spawns.ts';
import type { Review } from '../resolve/review.ts';

const LISTS = ['allow', 'deny', 'require', 'approvals', 'spawns'] as const;

export interface RuleRef {
  policy: Policy;
  list: (typeof LISTS)[number];
  name: string;
}

/** Which rules of the enforced policies have had an effect on some request. */
export class Coverage {
  readonly total: number;
  readonly #untouched = new Map<Policy, RuleRef[]>();

  constructor(policies: readonly Policy[]) {
    for (const policy of policies.filter(({ enforced }) => enforced))
      this.#untouched.set(
        policy,
        LISTS.flatMap((list) => policy[list].map(({ name }) => ({ policy, list, name }))),
      );
    this.total = this.untouched().length;
  }

  record(review: Review): void {
    for (const evaluation of review.reasoning?.applicable ?? []) {
      const rules = this.#untouched.get(evaluation.policy) ?? [];
      this.#untouched.set(
        evaluation.policy,
        rules.filter((rule) => !tookEffect(rule, evaluation, review)),
      );
    }
  }

  untouched(): RuleRef[] {
    return [...this.#untouched.values()].flat();
  }
}

function tookEffect({ policy, list, name }: RuleRef, evaluation: Evaluation, review: Review): boolean {
  const isIt = (rule: { name: string }) => rule.name === name;
  switch (list) {
    case 'require':
      return evaluation.unmet.some(isIt);
    case 'approvals':
      return review.allowed && review.approvals.some(({ rule }) => rule === `${policy.id}/approvals/${name}`);
    case 'spawns': {
      const first = review.situation?.lineage.ancestors[0];
      return first !== undefined && rulesNaming(policy, first.name).some(({ spawn }) => isIt(spawn));
    }
    default: {
      const rule = evaluation[list].find(isIt);
      return (
        review.reasoning?.wishes.some(({ kind, item }) => rule && evaluation.covers(rule, kind, item)) ??
        false
      );
    }
  }
}
