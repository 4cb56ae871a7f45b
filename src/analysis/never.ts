import type { Kind } from '../api/decision.ts';
import type { Problem } from '../api/parse.ts';
import { API_VERSION, platformPolicies } from '../api/resources.ts';
import { compilePolicy, type Policy } from '../policy/compile.ts';
import { decide, type Allowed } from '../policy/decide.ts';
import type { Evaluation } from '../policy/evaluation.ts';
import type { Review } from '../resolve/review.ts';
import { ALL_KINDS, itemsOf } from '../scope/kinds.ts';
import type { Suite } from './suite.ts';

/** A suite's `never` declarations, as the deny rules of a policy that takes no part in decisions. */
export interface Nevers {
  policy: Policy;
  unlessApproved: ReadonlySet<string>;
  problems: Problem[];
}

export function compileNevers({ name, never }: Pick<Suite, 'name' | 'never'>): Nevers {
  const policy = compilePolicy({
    apiVersion: API_VERSION,
    kind: platformPolicies.kind,
    metadata: { name },
    spec: { deny: never.map(({ unlessApproved, ...rule }) => rule) },
  });
  return {
    policy,
    unlessApproved: new Set(never.flatMap((each) => (each.unlessApproved ? each.name : []))),
    problems: policy.problems.map((problem) => ({
      ...problem,
      path: ['spec', 'never', ...problem.path.slice(2)],
    })),
  };
}

export interface Breach {
  /** The same for every request that breaks one declaration. */
  id: string;
  message: string;
}

/** The declarations that an answer breaks. One that cannot be evaluated promises nothing, so it counts too. */
export function breaches(nevers: readonly Nevers[], review: Review): Breach[] {
  const platform = nevers.map(({ policy }) => policy).filter(({ deny }) => deny.length > 0);
  if (!review.allowed || platform.length === 0) return [];
  const { reasoning } = decide(review.situation, { platform, namespace: [] });
  return nevers.flatMap((each) => {
    const evaluation = reasoning?.applicable.find(({ policy }) => policy === each.policy);
    return evaluation ? breachesOf(each, evaluation, review) : [];
  });
}

function breachesOf({ policy, unlessApproved }: Nevers, evaluation: Evaluation, review: Allowed): Breach[] {
  const held = itemsOf(review.manifest);
  const rules = evaluation.deny.filter(
    ({ name }) => review.approvals.length === 0 || !unlessApproved.has(name),
  );
  const reached = rules.flatMap((rule) => {
    const covered = (kind: Kind) =>
      held[kind].filter((item) => evaluation.covers(rule, kind, item)).map((item) => `${kind} ${item}`);
    const [first] = ALL_KINDS.flatMap(covered);
    const how = unlessApproved.has(rule.name) ? ' without approval' : '';
    return first === undefined
      ? []
      : {
          id: `never ${policy.name}/${rule.name}`,
          message: `${first} is granted${how}, against never ${rule.name} of suite ${policy.name}`,
        };
  });
  const failed = [...evaluation.faults].map(([field, { message }]) => ({
    id: `never ${policy.name}/${field}`,
    message: message.replace(/^platform policy (\S+), spec\.deny/, 'suite $1, spec.never'),
  }));
  return [...reached, ...failed];
}
