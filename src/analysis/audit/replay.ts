import { identityRef } from '../../api/decision.ts';
import { byName, sortedSet } from '../../api/lists.ts';
import { reachableSecrets } from '../../api/manifest.ts';
import { messageOf } from '../../api/text.ts';
import type { Policy } from '../../policy/compile.ts';
import { decide } from '../../policy/decide.ts';
import type { Situation } from '../../policy/situation.ts';
import { hostOfUrl } from '../../scope/hosts.ts';
import { scopeWords } from '../lineage.ts';
import { LineageShape, NO_SCOPE } from '../recorded.ts';
import { blankedReads } from './policy-reads.ts';
import { requesterOf, type Filterable, type Holder } from './holder.ts';
import type { Logged } from './log-records.ts';
import { overlap, timeText, type Period } from './period.ts';

type Admission = Logged<'admission'>;

interface Verdict {
  /** `Skipped`: policy took no part in the decision. */
  replay: 'Confirmed' | 'Differs' | 'Inconclusive' | 'PoliciesMissing' | 'Skipped';
  message: string;
}

/** A logged decision, and what became of making it again. */
export interface Replay extends Filterable, Verdict {
  time: string;
  dryRun: boolean;
  allowed: boolean;
  policies: Record<string, string>;
}

/** The policies may be of any times: each decision picks those whose digests it logged. */
export function replayer(policies: readonly Policy[]): (admission: Admission) => Replay {
  const versions = new Map(
    policies.map((policy) => [`${policy.id} ${policy.digest}`, { policy, blanked: blankedReads(policy) }]),
  );

  function verdictOn(admission: Admission): Verdict {
    if (!admission.situation)
      return { replay: 'Skipped', message: 'it was refused before any policy was asked' };
    const wanted = Object.entries(admission.policies).map(([id, digest]) => `${id} ${digest}`);
    const missing = wanted.filter((version) => !versions.has(version));
    if (missing.length > 0) return { replay: 'PoliciesMissing', message: `needs ${missing.join(', ')}` };

    const used = wanted.flatMap((version) => versions.get(version) ?? []);
    const differences = differencesFrom(admission, used.map(({ policy }) => policy).sort(byName));
    const doubts = used.flatMap(({ policy, blanked }) =>
      blanked.length > 0 ? `${policy.id} may read ${blanked.join(', ')}, which the log blanks` : [],
    );
    if (differences.length > 0 && admission.refusals.some(({ reason }) => BY_OTHER_POLICIES.includes(reason)))
      doubts.push('a policy that did not apply, and so is not logged, may have caused the refusal');

    const result = differences.length > 0 ? differences.join('; ') : 'the same decision';
    if (doubts.length > 0) return { replay: 'Inconclusive', message: `${result}, but ${doubts.join('; ')}` };
    return { replay: differences.length > 0 ? 'Differs' : 'Confirmed', message: result };
  }

  /** The log has the model's name, and the policies its route. */
  const modelHosts = ({ admitted, policies }: Admission) =>
    Object.entries(policies)
      .flatMap(([id, digest]) => versions.get(`${id} ${digest}`)?.policy.spec.modelRoutes ?? [])
      .flatMap(({ name, baseUrl }) => (name === admitted?.model && hostOfUrl(baseUrl)) || []);

  return (admission) => {
    const { time, namespace, name, caller, dryRun, allowed, admitted, secrets, situation } = admission;
    const lineage = LineageShape.safeParse(situation?.lineage).data as Situation['lineage'] | undefined;
    return {
      time: timeText(time),
      namespace,
      name,
      requester: lineage ? requesterOf(namespace, lineage) : caller,
      root: lineage ? identityRef(lineage.root) : null,
      ancestors: lineage?.ancestors.map((ancestor) => ancestor.name) ?? [],
      dryRun,
      allowed,
      holds: admitted ?? NO_SCOPE,
      secrets,
      hosts: sortedSet([...(admitted?.egress ?? []), ...modelHosts(admission)]),
      policies: admission.policies,
      ...verdictOn(admission),
    };
  };
}

/** The decisions of a period, oldest first: those made in it, and the one behind each agent that ran in it. */
export function decisionsOf(
  replays: readonly Replay[],
  holders: readonly Holder[],
  period: Period,
): Replay[] {
  const keyOf = ({ namespace, name }: Replay | Holder) => `${namespace}/${name}`;
  const inOrder = [...new Map(replays.map((each) => [JSON.stringify(each), each])).values()].sort(
    (a, b) => Date.parse(a.time) - Date.parse(b.time),
  );
  const admissions = new Map<string, Replay[]>(holders.map((holder) => [keyOf(holder), []]));
  for (const each of inOrder) if (each.allowed && !each.dryRun) admissions.get(keyOf(each))?.push(each);
  const behind = new Set(
    holders.map((holder) =>
      admissions.get(keyOf(holder))?.findLast(({ time }) => time <= (holder.startedAt ?? '')),
    ),
  );
  return inOrder.filter(
    (each) => behind.has(each) || overlap(period, { from: Date.parse(each.time), to: Date.parse(each.time) }),
  );
}

const BY_OTHER_POLICIES = ['PolicyError', 'NoNamespacePolicy'];

function differencesFrom(admission: Admission, policies: Policy[]): string[] {
  let decision;
  try {
    decision = decide(admission.situation as unknown as Situation, {
      platform: policies.filter(({ tier }) => tier === 'platform'),
      namespace: policies.filter(({ tier }) => tier === 'namespace'),
    });
  } catch (error) {
    return [`the logged situation is malformed (${messageOf(error)})`];
  }

  // Quotas are counted apart from the decision, in a ledger that is not logged.
  const causes = admission.refusals.filter(({ reason }) => reason !== 'SpawnLimitReached');
  if (decision.allowed && causes.length === 0 && admission.refusals.length > 0) return [];

  const logged = facts({ ...admission, refusals: causes });
  const replayed = facts({
    ...decision,
    // The log keeps only the first causes of a long list.
    refusals: decision.refusals.slice(0, causes.length || undefined),
    admitted: decision.allowed ? decision.manifest.scope : null,
    secrets: decision.allowed ? reachableSecrets(decision.manifest) : [],
  });
  const only = (where: string, these: string[], those: string[]) => {
    const extra = these.filter((fact) => !those.includes(fact));
    return extra.length > 0 ? [`only ${where} has ${extra.join(', ')}`] : [];
  };
  return [...only('the log', logged, replayed), ...only('the replay', replayed, logged)];
}

type Outcome = Pick<Admission, 'allowed' | 'admitted' | 'secrets' | 'refusals' | 'policies'>;

const facts = ({ allowed, admitted, secrets, refusals, policies }: Outcome): string[] =>
  sortedSet([
    allowed ? 'an admission' : 'a refusal',
    ...scopeWords(admitted ?? NO_SCOPE),
    ...secrets.map((name) => `secret:${name}`),
    ...refusals.map(({ reason, field }) => `${reason} at ${field}`),
    ...Object.keys(policies).map((id) => `the policy ${id}`),
  ]);
