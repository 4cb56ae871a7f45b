import fc from 'fast-check';
import { dnsLabel } from '../../api/fields.ts';
import { sortedSet } from '../../api/lists.ts';
import { GENERATED_PREFIX } from '../../api/names.ts';
import type { Expression, Policy, Rule } from '../../policy/compile.ts';
import { PLATFORM_SPAWN_DEFAULTS } from '../../policy/spawns.ts';
import { ALL_KINDS, KINDS, patternsOf } from '../../scope/kinds.ts';
import { appliesIn } from '../lint/conditions.ts';
import type { PolicySet } from '../policy-set.ts';
import type { Scenario, Step } from '../suite.ts';
import { cluesIn, movesFor } from './clues.ts';
import { itemsFor, OWNER } from './items.ts';
import { ASK, askByVariable, nameOf, put, setField, type Move } from './moves.ts';

export interface Sources {
  set: PolicySet;
  /** The suites' `never` declarations, as policies. */
  targets: readonly Policy[];
  /** The suites' cases, which reach conditions that no guess would. */
  seeds: readonly Scenario[];
  now: number;
}

/** Stands for every namespace that the files do not mention. */
const ELSEWHERE = 'elsewhere';

const rulesOf = ({ allow, deny, approvals, spawns }: Policy): Rule[] => [
  ...allow,
  ...deny,
  ...approvals,
  ...spawns.flatMap(({ holds, pool }) => [holds ?? [], pool ?? []].flat()),
];

const conditionsOf = (policy: Policy) => [
  policy.match,
  ...policy.require.map(({ expression }) => expression),
];

const anyOf = <T>(options: readonly T[]): fc.Arbitrary<T[]> =>
  options.length === 0 ? fc.constant([]) : fc.constantFrom(...options).map((option) => [option]);

/** Nothing, one time in `period`. */
const mostly = <T>(some: fc.Arbitrary<T[]>, period: number) => fc.option(some, { freq: period, nil: [] });
const seldom = <T>(some: fc.Arbitrary<T[]>, period: number) =>
  fc.oneof({ arbitrary: fc.constant<T[]>([]), weight: period - 1 }, some);
const all = <T>(...parts: fc.Arbitrary<T[]>[]) => fc.tuple(...parts).map((lists) => lists.flat());

/** Requests and spawn chains made of the policies' own words, so that most of them get as far as a decision. */
export function scenarios(sources: Sources): fc.Arbitrary<Scenario> {
  const { set, seeds, targets } = sources;
  const named = [...set.view.platformPolicies(), ...targets]
    .flatMap((policy) => cluesIn(policy, [policy.match, ...rulesOf(policy).map(({ when }) => when)]))
    .filter(({ paths }) =>
      paths.some((path) =>
        /^(object\.metadata\.namespace|namespaceObject\.metadata\.name)$/.test(path.join('.')),
      ),
    )
    .flatMap(({ texts }) => texts.map((text) => (dnsLabel.safeParse(text).success ? text : `${text}x`)));
  const namespaces = sortedSet([
    ...set.namespaces,
    ...seeds.map(({ namespace }) => namespace),
    ...named,
    ELSEWHERE,
  ]);
  return fc.oneof(
    ...namespaces
      .filter((name) => dnsLabel.safeParse(name).success)
      .map((namespace) => scenariosIn(namespace, sources)),
  );
}

function scenariosIn(namespace: string, { set, seeds, targets, now }: Sources): fc.Arbitrary<Scenario> {
  const isDefined = (name: string) => set.defined.has(name);
  const tiers = set.view.policies(namespace);
  const everyPolicy = [...tiers.platform, ...tiers.namespace];
  const policies = everyPolicy.filter((policy) => appliesIn(policy, namespace, set, now) !== false);
  const restrictions = [...targets, ...policies].flatMap(({ deny, approvals }): Rule[] => [
    ...deny,
    ...approvals,
  ]);

  /** For each test in the expressions, most often a move that bears on it. */
  const steering = (policy: Policy, expressions: (Expression | undefined)[]) =>
    all(...cluesIn(policy, expressions).map((clue) => mostly(anyOf(movesFor(clue, now, isDefined)), 6)));

  const itemsOf = (policy: Policy, rule: Rule) => {
    const words = cluesIn(policy, [rule.where]).flatMap(({ texts }) => texts);
    const rivals: Rule[] = rule.sense === 'grant' ? restrictions : policies.flatMap(({ allow }) => allow);
    return ALL_KINDS.map((kind) => ({
      kind,
      items: patternsOf(rule.source, kind).flatMap((pattern) =>
        itemsFor(kind, pattern, rivals.flatMap(({ source }) => patternsOf(source, kind)).slice(0, 32), words),
      ),
    })).filter(({ items }) => items.length > 0);
  };

  /** Asks for what a rule lists, and tries to meet its conditions. What can refuse the whole request is asked for less often. */
  const aim = (policy: Policy, rule: Rule) => {
    const asks = itemsOf(policy, rule).map(({ kind, items }) => {
      const moves = items.map(
        (item): Move =>
          (step, scenario) =>
            ASK[kind](item.replace(OWNER, () => nameOf(scenario)))(step, scenario),
      );
      if (KINDS[kind].refusal) return seldom(anyOf(moves), rule.sense === 'grant' ? 3 : 6);
      const several = fc.array(fc.constantFrom(...moves), { minLength: 1, maxLength: 6 });
      return kind === 'credentials' ? all(several, seldom(anyOf(items.map(askByVariable)), 12)) : several;
    });
    return all(...asks, steering(policy, [policy.match, rule.when, rule.where]));
  };
  const aims = (of: readonly Policy[], most: number) => {
    const options = of.flatMap((policy) => rulesOf(policy).map((rule) => aim(policy, rule)));
    return options.length === 0
      ? fc.constant<Move[]>([])
      : fc.array(fc.oneof(...options), { maxLength: most }).map((lists) => lists.flat());
  };

  const listed = policies.flatMap((policy) => policy.allow.flatMap((rule) => itemsOf(policy, rule)));
  const images = listed.flatMap(({ kind, items }) => (kind === 'images' ? items : []));
  const runnable = images.filter((image) =>
    policies.every(({ tier }) =>
      policies.some(
        (policy) =>
          policy.tier === tier && policy.allow.some(({ matchers }) => matchers.images?.covers(image)),
      ),
    ),
  );

  const moves = all(
    ...everyPolicy.map((policy) => mostly(steering(policy, conditionsOf(policy)), 4)),
    aims(policies, 5),
    aims(targets, 2),
    mostly(anyOf(policies.flatMap(stateMoves)), 2),
    seldom(anyOf([...ODDITIES, ...policies.flatMap(limitMoves), ...environmentMoves(set, namespace)]), 4),
  );
  const fresh = fc
    .tuple(
      fc.oneof(...origins(policies, set, namespace)),
      fc.constantFrom(...(runnable.length > 0 ? runnable : [...images, 'example.com/x:1.0'])),
    )
    .map(([origin, containerImage]): Scenario => ({
      namespace,
      ...origin,
      request: { mode: 'subagent', task: { prompt: 'x' }, agent: { image: { containerImage } } },
    }));
  const known = seeds.filter((seed) => seed.namespace === namespace);
  const depths = policies.flatMap(({ spawns }) => spawns.map(({ source }) => source.maxDepth ?? 1));
  return fc
    .tuple(
      known.length > 0 ? fc.oneof(fresh, fc.constantFrom(...known)) : fresh,
      // One generation more than any rule allows, below a first agent that may itself be dynamic.
      fc.array(moves, {
        minLength: 1,
        maxLength: depths.length > 0 ? Math.max(...depths) + 2 : 1,
        size: 'max',
      }),
    )
    .map(([start, generations]) => build(start, generations));
}

/** Each generation starts from the request of the one before, so a child tends to ask for what its parent holds, and more. */
function build(start: Scenario, generations: Move[][]): Scenario {
  const { metadata, request, sessionState, spawned, parents = [], ...setting } = structuredClone(start);
  const steps: Step[] = [...parents, { metadata, request, sessionState, spawned }];
  generations.forEach((moves, index) => {
    const last = steps.at(-1) ?? {};
    const { name, ...inherited } = last.metadata ?? {};
    const step = index === 0 ? last : structuredClone({ metadata: inherited, request: last.request });
    if (index > 0) steps.push(step);
    for (const move of moves) move(step, setting);
  });
  // A round trip drops the fields that are undefined.
  return JSON.parse(JSON.stringify({ ...setting, parents: steps.slice(0, -1), ...steps.at(-1) })) as Scenario;
}

type Origin = Pick<Scenario, 'requester' | 'metadata'>;

/** A person, each workflow, and each parent that a rule or a project names. */
function origins(
  policies: readonly Policy[],
  { view }: PolicySet,
  namespace: string,
): fc.Arbitrary<Origin>[] {
  const person = { requester: { user: 'someone' } };
  const members = [...view.projects()]
    .flatMap(({ spec }) => spec?.members ?? [])
    .filter((member) => member.namespace === namespace);
  const agents = [
    ...policies.flatMap(({ spawns }) => spawns.flatMap(({ source }) => source.parents)),
    ...members.map(({ name }) => name),
  ];
  const accounts = (patterns: string[]) =>
    patterns.map((pattern) => ({ requester: { serviceAccount: pattern.replaceAll('*', 'x') } }));
  const dynamic = (pattern: string) => ({
    ...person,
    metadata: {
      name: pattern.slice(GENERATED_PREFIX.length).replace(/-?\*$/, '').replaceAll('*', 'x') || 'x',
    },
  });
  const groups: Origin[][] = [
    [person],
    accounts(view.platformPolicies().flatMap(({ spec }) => spec.workflows ?? [])),
    accounts(agents.filter((pattern) => !pattern.startsWith(GENERATED_PREFIX))),
    agents.filter((pattern) => pattern.startsWith(GENERATED_PREFIX) || pattern === '*').map(dynamic),
  ];
  return groups.filter((group) => group.length > 0).map((group) => fc.constantFrom(...group));
}

const ODDITIES = [
  setField('mode', 'standalone'),
  setField('agent.workloadType', 'job'),
  setField('agent.workloadType', 'sandbox'),
  setField('delegation.strict', true),
  ASK.credentials(`${GENERATED_PREFIX}other-agent`),
  ASK.egress('169.254.169.254'),
  // An expression may take an optional field for granted.
  (step) =>
    put(step, ['request'], {
      agent: { image: (step.request?.agent as { image?: unknown } | undefined)?.image },
    }),
] satisfies Move[];

/** Session state is only ever what some `onComplete` wrote. */
const stateMoves = ({ spawns }: Policy): Move[] =>
  spawns.flatMap(({ source }) =>
    (source.onComplete ?? []).map(
      ({ key, value }): Move =>
        (step) =>
          put(step, ['sessionState', key], value),
    ),
  );

/** Amounts and counts at each limit, and past it. */
function limitMoves({ spec: { limits = {} }, spawns }: Policy): Move[] {
  const around = (limit: number | undefined) => (limit === undefined ? [] : [limit, limit + 1]);
  const amounts = (limit: string | number | undefined) => (limit === undefined ? [] : [limit, '1P']);
  const used = (count: keyof NonNullable<Step['spawned']>, cap: number) =>
    [cap - 1, cap]
      .filter((value) => value >= 0 && value <= 1000)
      .map(
        (value): Move =>
          (step) =>
            put(step, ['spawned', count], value),
      );
  return [
    ...around(limits.timeoutSeconds).map((value) => setField('execution.timeoutSeconds', value)),
    ...around(limits.resultSizeLimitBytes).map((value) => setField('execution.resultSizeLimitBytes', value)),
    ...amounts(limits.cpu).map((value) => setField('agent.resources.limits.cpu', value)),
    ...amounts(limits.memory).map((value) => setField('agent.resources.requests.memory', value)),
    ...amounts(limits.storage).map((size) =>
      setField('materialization.persistentStorage', { enabled: true, size }),
    ),
    ...spawns.flatMap(({ source }) => {
      const caps = { ...PLATFORM_SPAWN_DEFAULTS, ...source };
      return [
        ...used('inSession', caps.maxCreationsPerSession),
        ...used('lastHour', caps.maxCreationsPerHour),
        ...used('running', caps.maxConcurrent),
      ];
    }),
  ];
}

const environmentMoves = ({ view }: PolicySet, namespace: string): Move[] =>
  [...view.projects()]
    .filter(({ spec }) => spec?.members?.some((member) => member.namespace === namespace))
    .flatMap(({ qualifiedName, spec }) =>
      (spec?.environments ?? []).map(
        ({ name }): Move =>
          (step) =>
            put(step, ['request'], { environment: `${qualifiedName}/${name}`, task: { prompt: 'x' } }),
      ),
    );
