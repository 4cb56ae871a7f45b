import type { Problem } from '../../api/parse.ts';
import type { Policy, Rule, Spawn, Tier } from '../../policy/compile.ts';
import { SERVICE, WIDEST_INTERNAL_RANGE } from '../../policy/network.ts';
import { parseHostPattern } from '../../scope/hosts.ts';
import { parseImagePattern } from '../../scope/images.ts';
import { isLiteral } from '../../scope/pattern.ts';
import { GENERATED_PREFIX } from '../../api/names.ts';
import { selectorsOf } from '../policy-set.ts';
import { pins, constantOf, reads, whyNever } from './conditions.ts';
import { coversAll, coversSome, describeEntry, entriesOf, globsMeet, type Entry } from './patterns.ts';

/** A policy among the enforced ones that a request could meet along with it. */
export interface Subject {
  policy: Policy;
  namespace?: string;
  now: number;
  /** Itself included. A platform policy has no namespace peers. `surely`: it applies wherever the subject does. */
  peers: { policy: Policy; surely: boolean }[];
  /** Whether some request could be decided without any namespace policy narrowing it. */
  standsAlone: boolean;
}

export interface Flaw extends Problem {
  rule?: string;
}

const ofTier = ({ peers }: Subject, tier: Tier) => peers.filter(({ policy }) => policy.tier === tier);

const rulesOf = (peers: Subject['peers'], list: 'allow' | 'deny') =>
  peers.flatMap(({ policy, surely }) => policy[list].map((rule: Rule) => ({ policy, rule, surely })));

const isUnconditional = (policy: Policy, rule: Rule) => constantOf(policy, rule.when) === true && !rule.where;

/** A deny rule of the tier that covers all of the entry, for every request. */
const denialOf = (subject: Subject, tier: Tier, entry: Entry) =>
  rulesOf(ofTier(subject, tier), 'deny').find(
    ({ policy, rule, surely }) => surely && coversAll(rule, entry) && isUnconditional(policy, rule),
  );

/** A flaw for each entry of an allow rule of which `test` has something to say. */
const eachGrant = (
  { policy }: Subject,
  test: (entry: Entry, rule: Rule) => string | false | undefined,
): Flaw[] =>
  policy.allow.flatMap((rule) =>
    entriesOf(rule).flatMap((entry) => {
      const message = test(entry, rule);
      return message
        ? { rule: rule.name, path: entry.path, message: `${describeEntry(entry)} ${message}` }
        : [];
    }),
  );

const spawnPath = (policy: Policy, { source }: Spawn) => [
  'spec',
  'spawns',
  policy.spec.spawns?.indexOf(source) ?? 0,
];

function neverApplies(subject: Subject): Flaw[] {
  const { policy, namespace, now } = subject;
  const unmatched = policy.match && whyNever(policy, policy.match, { namespace, now });
  if (unmatched) return [{ path: ['spec', 'match'], message: `the policy can never apply: ${unmatched}` }];

  const impossible = selectorsOf(policy).flatMap(({ name, when, where }) =>
    [when, where].flatMap((condition) => {
      const why = condition && whyNever(policy, condition, { namespace, now, given: policy.match });
      return why ? { rule: name, path: condition.path, message: `can never be true: ${why}` } : [];
    }),
  );
  const empty = [...policy.allow, ...policy.deny, ...policy.approvals]
    .filter((rule) => entriesOf(rule).length === 0)
    .map(({ name, path }) => ({ rule: name, path, message: 'the rule lists nothing' }));
  const vacuous = policy.require
    .filter(({ expression }) => constantOf(policy, expression) === true)
    .map(({ name, expression }) => ({
      rule: name,
      path: expression.path,
      message: 'is always true, so the rule refuses nothing',
    }));
  const platform = ofTier(subject, 'platform');
  const unreachable = eachGrant(subject, ({ kind, pattern }, rule) => {
    if (kind === 'model' && policy.tier === 'namespace' && platform.length === 0) return false;
    if (kind === 'model') {
      const routes = platform.flatMap((peer) => peer.policy.spec.modelRoutes ?? []);
      return (
        !routes.some(({ name }) => globsMeet(pattern, name)) && 'matches no modelRoutes entry of the platform'
      );
    }
    const reserved =
      kind !== 'images' &&
      pattern.startsWith(GENERATED_PREFIX) &&
      !isLiteral(pattern) &&
      !rule.matchers[kind]?.covers(pattern);
    return reserved && kind !== 'egress' && 'matches nothing, since no wildcard allows what Remit made';
  });
  return [...impossible, ...empty, ...vacuous, ...unreachable];
}

function outsidePlatform(subject: Subject): Flaw[] {
  const { policy, namespace = '' } = subject;
  const platform = ofTier(subject, 'platform');
  if (policy.tier === 'platform' || platform.length === 0) return [];

  const grants = eachGrant(subject, (entry) => {
    const denial = denialOf(subject, 'platform', entry);
    if (denial) return `is always denied by platform policy ${denial.policy.name}, rule ${denial.rule.name}`;
    const allowed = rulesOf(platform, 'allow').some(({ rule }) => coversSome(rule, entry));
    return !allowed && `is allowed by no platform policy that applies to ${namespace}`;
  });
  const named = platform.flatMap((peer) => peer.policy.spawns.flatMap(({ source }) => source.parents));
  const parents = policy.spawns.flatMap((spawn) =>
    spawn.source.parents.flatMap((parent, index) =>
      named.some((each) => globsMeet(each, parent))
        ? []
        : {
            rule: spawn.name,
            path: [...spawnPath(policy, spawn), 'parents', index],
            message: `no spawns rule of the platform names "${parent}", so it cannot spawn`,
          },
    ),
  );
  return [...grants, ...parents];
}

function shadowed(subject: Subject): Flaw[] {
  const { policy } = subject;
  const denied = eachGrant(subject, (entry) => {
    const denial = denialOf(subject, policy.tier, entry);
    return denial && `is always denied by rule ${denial.rule.name} of ${denial.policy.name}`;
  });

  const within = (key: 'when' | 'where', inner: Rule, outer: Rule) =>
    !outer[key] || outer.source[key] === inner.source[key];
  const includes = (outer: Rule, inner: Rule) =>
    within('when', inner, outer) &&
    within('where', inner, outer) &&
    entriesOf(inner).every((entry) => coversAll(outer, entry) && !opensMore(entry, outer));
  const redundant = (['allow', 'deny'] as const).flatMap((list) => {
    const rules = policy[list].filter((rule) => entriesOf(rule).length > 0);
    const isEarlier = (a: Rule, b: Rule) => Number(a.path.at(-1)) < Number(b.path.at(-1));
    return rules.flatMap((rule) => {
      // Of two equal rules, one is needed.
      const wider = rules.find(
        (other) =>
          other !== rule && includes(other, rule) && (isEarlier(other, rule) || !includes(rule, other)),
      );
      if (!wider) return [];
      const effect = (rule.when ?? rule.where) ? ', so its condition restricts nothing' : '';
      return {
        rule: rule.name,
        path: rule.path,
        message: `${list} rule ${wider.name} already covers all that this rule does${effect}`,
      };
    });
  });
  return [...denied, ...redundant];

  /** Naming an address or a Service outright does what no wider pattern does: it opens or closes it in the proxy. */
  function opensMore({ kind, pattern }: Entry, outer: Rule): boolean {
    if (kind !== 'egress' || outer.source.egress?.includes(pattern)) return false;
    return (
      parseHostPattern(pattern)?.range !== undefined || (policy.tier === 'platform' && SERVICE.test(pattern))
    );
  }
}

function poolOutsideHolds(subject: Subject): Flaw[] {
  const everyRule = subject.peers.flatMap(({ policy, surely }) =>
    policy.spawns.map((spawn) => ({ policy, spawn, surely })),
  );
  return subject.policy.spawns.flatMap(({ name, source: { parents }, pool }) => {
    if (!pool) return [];
    const mayName = everyRule.filter(({ spawn }) =>
      spawn.source.parents.some((a) => parents.some((b) => globsMeet(a, b))),
    );
    const isStatic = !parents.some((parent) => globsMeet(parent, `${GENERATED_PREFIX}*`));
    const seesBothTiers = subject.policy.tier === 'namespace' && ofTier(subject, 'platform').length > 0;
    if (isStatic && seesBothTiers && !mayName.some(({ spawn }) => spawn.holds))
      return {
        rule: name,
        path: pool.path,
        message: 'no spawns rule has holds for this parent, so it has nothing to pass on',
      };

    const binding = mayName.filter(
      ({ spawn, surely }) => surely && parents.every((parent) => spawn.parents.covers(parent)),
    );
    return entriesOf(pool).flatMap((entry) => {
      const other = binding.find(({ spawn: { holds } }) => holds && !coversSome(holds, entry));
      const message =
        other &&
        `${describeEntry(entry)} is outside the holds of ${other.policy.tier} policy ${other.policy.name}, rule ${other.spawn.name}`;
      return message ? { rule: name, path: entry.path, message } : [];
    });
  });
}

const IMAGE_FIELDS = [
  'image.repository',
  'image.digest',
  'object.spec.agent.image.containerImage',
  'object.spec.environment',
];

function credentialsOpen(subject: Subject): Flaw[] {
  const { policy, peers, standsAlone } = subject;
  if (policy.tier === 'platform' && !standsAlone) return [];

  // A deny rule ties by naming the images that it spares, in any way.
  const isTied = (owner: Policy, { sense, when, where }: Rule) =>
    (sense === 'grant' ? pins : reads)(owner, [owner.match, when, where], IMAGE_FIELDS);
  const allowsOneImage = (tier: Tier) => {
    const images = rulesOf(ofTier(subject, tier), 'allow')
      .flatMap(({ rule }) => rule.source.images ?? [])
      .map(parseImagePattern);
    const [only, other] = new Set(
      images.map((image) => `${image?.registry ?? ''}/${image?.repository ?? ''}`),
    );
    return only !== undefined && other === undefined && isLiteral(only);
  };
  const tiedByRequirement = peers.some((peer) =>
    peer.policy.require.some(
      ({ expression }) =>
        reads(peer.policy, [expression], IMAGE_FIELDS) &&
        reads(peer.policy, [expression], ['object.spec.delegation.requestedCredentials']),
    ),
  );
  if (tiedByRequirement || allowsOneImage('platform') || allowsOneImage('namespace')) return [];

  const platform = ofTier(subject, 'platform');
  const unless = policy.tier === 'platform' ? ", unless a namespace's policy narrows it" : '';
  return eachGrant(subject, (entry, rule) => {
    if (entry.kind !== 'credentials' || isTied(policy, rule)) return false;
    const guarded = rulesOf(peers, 'deny').some(
      (each) =>
        coversAll(each.rule, entry) &&
        (isTied(each.policy, each.rule) || isUnconditional(each.policy, each.rule)),
    );
    const open =
      platform.length === 0 ||
      rulesOf(platform, 'allow').some(
        (each) => coversSome(each.rule, entry) && !isTied(each.policy, each.rule),
      );
    return (
      open &&
      !guarded &&
      `can be read by any image that may run${unless}; add a condition such as when: image.repository == '…'`
    );
  });
}

function wildcardEgress(subject: Subject): Flaw[] {
  return eachGrant(subject, ({ kind, pattern }, { where }) => {
    const { host = '', range } =
      (kind === 'egress' && !pins(subject.policy, [where], ['item']) && parseHostPattern(pattern)) || {};
    const wide = range
      ? range.bits < WIDEST_INTERNAL_RANGE
      : /^\*(\.(?!(svc|local|internal)$)[^.]+)?$/.test(host);
    return (
      wide &&
      `covers hosts that anyone can own, so the ${subject.policy.tier} tier does not limit where data goes; list hosts or domains`
    );
  });
}

export const CHECKS = {
  'never-applies': neverApplies,
  'outside-platform': outsidePlatform,
  shadowed,
  'pool-outside-holds': poolOutsideHolds,
  'credentials-any-image': credentialsOpen,
  'wildcard-egress': wildcardEgress,
} satisfies Record<string, (subject: Subject) => Flaw[]>;
