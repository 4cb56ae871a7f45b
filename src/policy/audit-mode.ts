import { describeDrop, describeRefusal } from '../api/decision.ts';
import { byName } from '../api/lists.ts';
import type { Policy } from './compile.ts';
import { decide, type Allowed, type Decision } from './decide.ts';
import type { Policies, Situation } from './situation.ts';

/** Each costs one more decision per request. */
const MAX_TRIALS_PER_TIER = 4;

/** What enforcing each policy in audit mode would change about `actual`, one line per change, and the steps that this took. */
export function auditFindings(
  situation: Situation,
  policies: Policies,
  actual: Decision,
): { audit: string[]; steps: number } {
  let steps = 0;
  function changesBy(policy: Policy, index: number): string[] {
    if (index >= MAX_TRIALS_PER_TIER)
      return [`was not tried: a tier can have ${MAX_TRIALS_PER_TIER} policies in audit mode`];
    const trial = decide(situation, enforcing(policy, policies));
    steps += trial.steps;
    return differences(actual, trial);
  }
  const audit = [policies.platform, policies.namespace].flatMap((tier) =>
    tier
      .filter(({ enforced }) => !enforced)
      .flatMap((policy, index) =>
        changesBy(policy, index).map((change) => `audit: ${policy.tier} policy ${policy.name} ${change}`),
      ),
  );
  return { audit, steps };
}

function enforcing(policy: Policy, policies: Policies): Policies {
  const others = policies[policy.tier].filter(
    ({ name }) => name !== policy.name && name !== policy.spec.replaces,
  );
  return { ...policies, [policy.tier]: [...others, { ...policy, enforced: true }].sort(byName) };
}

function differences(actual: Decision, trial: Decision): string[] {
  if (!trial.allowed)
    return added(actual.refusals, trial.refusals, describeRefusal).map(
      (each) => `would refuse: ${describeRefusal(each)}`,
    );
  if (!actual.allowed) return ['would admit this request'];

  const item = ({ kind, item }: Decision['dropped'][number]) => `${kind} ${item}`;
  const limits = (decision: Allowed) =>
    Object.entries<string | number | undefined>(decision.manifest.limits).map(
      ([key, value]) => `${key} to ${String(value ?? 'no limit')}`,
    );
  const approvals = (decision: Allowed) =>
    decision.approvals.map(({ rule, count }) => `${count} approval(s) under ${rule}`);
  const caps = ({ spawn }: Allowed) =>
    Object.entries(spawn ?? {}).flatMap(([key, value]) =>
      typeof value === 'number' ? `the parent's ${key} to ${value}` : [],
    );
  const ranges = (decision: Allowed) => decision.manifest.network.deniedRanges;
  const news = (of: (decision: Allowed) => string[]) => added(of(actual), of(trial), String);
  return [
    ...added(actual.dropped, trial.dropped, item).map((each) => `would drop ${describeDrop(each)}`),
    ...added(trial.dropped, actual.dropped, item).map((each) => `would admit ${item(each)}`),
    ...[...news(limits), ...news(caps)].map((each) => `would set ${each}`),
    ...news(ranges).map((each) => `would close ${each}`),
    ...news(approvals).map((each) => `would need ${each}`),
    ...added(approvals(trial), approvals(actual), String).map((each) => `would no longer need ${each}`),
    ...news(({ warnings }) => warnings).map((each) => `would warn: ${each}`),
  ];
}

function added<T>(before: readonly T[], after: readonly T[], keyOf: (entry: T) => string): T[] {
  const known = new Set(before.map(keyOf));
  return after.filter((entry) => !known.has(keyOf(entry)));
}
