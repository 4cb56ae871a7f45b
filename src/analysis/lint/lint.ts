import { didYouMean } from '../../api/suggest.ts';
import type { Policy } from '../../policy/compile.ts';
import { policiesOf, type Placed, type PolicySet } from '../policy-set.ts';
import { CHECKS, type Flaw, type Subject } from './checks.ts';
import { appliesIn } from './conditions.ts';

export interface Finding extends Placed, Flaw {
  check: keyof typeof CHECKS | 'bad-ignore';
}

/** Lists the findings that a policy's author accepts, as `CHECK/RULE`, separated by commas. */
export const IGNORE = 'rossoctl.io/lint-ignore';

/** What is provably useless or too wide in a set of valid policies. `ignored` gives a policy's `IGNORE` annotation. */
export function lint(set: PolicySet, ignored: (placed: Placed) => string, now: number): Finding[] {
  return policiesOf(set).flatMap((placed) => {
    const subject = subjectOf(placed, set, now);
    const accepted = ignored(placed)
      .split(/[,\s]+/)
      .filter(Boolean);
    const findings = (Object.keys(CHECKS) as (keyof typeof CHECKS)[])
      .flatMap((check) => CHECKS[check](subject).map((flaw): Finding => ({ ...placed, check, ...flaw })))
      .filter(({ check, rule = placed.policy.name }) => !accepted.includes(`${check}/${rule}`));
    const misspelt = accepted.flatMap((entry): Finding[] => {
      const message = faultOf(entry, placed.policy);
      return message
        ? [{ ...placed, check: 'bad-ignore', path: ['metadata', 'annotations', IGNORE], message }]
        : [];
    });
    return [...findings, ...misspelt];
  });
}

function subjectOf({ policy, namespace }: Placed, set: PolicySet, now: number): Subject {
  const { view, namespaces } = set;
  const tiers = view.policies(namespace ?? '');
  const replaced = (other: Policy) => other.tier === policy.tier && other.name === policy.spec.replaces;
  const peers = [...tiers.platform, ...tiers.namespace]
    .filter((other) => other === policy || (other.enforced && !replaced(other)))
    .flatMap((other) => {
      const applies = other === policy || appliesIn(other, namespace, set, now);
      return applies === false ? [] : { policy: other, surely: applies === true };
    });
  const stances = peers.flatMap((peer) => (peer.surely ? (peer.policy.spec.namespacePolicy ?? []) : []));
  const standsAlone =
    (stances.includes('optional') && !stances.includes('required')) ||
    namespaces.every((each) => view.policies(each).namespace.length === 0);
  return { policy, namespace, now, peers, standsAlone };
}

function faultOf(entry: string, policy: Policy): string | undefined {
  const [check = '', rule, ...more] = entry.split('/');
  if (rule === undefined || more.length > 0) return `"${entry}" must be CHECK/RULE`;
  if (!Object.hasOwn(CHECKS, check))
    return `there is no check "${check}"${didYouMean(check, Object.keys(CHECKS))}`;
  const { allow, deny, require, approvals, spawns } = policy;
  const names = [...allow, ...deny, ...require, ...approvals, ...spawns, policy].map(({ name }) => name);
  return names.includes(rule) ? undefined : `there is no rule "${rule}"${didYouMean(rule, names)}`;
}
