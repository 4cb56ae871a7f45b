import * as fc from 'fast-check';
import { dnsLabel } from '../../api/fields.ts';
import { sortedSet } from '../../api/lists.ts';
import { GENERATED_PREFIX } from '../../api/names.ts';
import type { Expression, Policy, Rule } from '../../policy/compile.ts';
import { PLATFORM_SPAWN_DEFAULTS } from '../../policy/spawns.ts';
import { ALL_KINDS, KINDS, patternsOf } from '../../scope/kinds.ts';
import { appliesIn, NAMESPACE_FIELDS } from '../lint/conditions.ts';
import { selectorsOf, type PolicySet } from '../policy-set.ts';
import type { Scenario, Step } from '../suite.ts';
import { cluesIn, movesFor } from './clues.ts';
import { itemsFor, OWNER } from './items.ts';
import { ASK, askByVariable, nameOf, put, setField, type Move } from './moves.ts';

export interface Sources {
  set: PolicySet;
  /** The suites' `never` declarations, as policies. */
  targets: readonly Policy[];
  /** Scenarios that are worth varying. The caller adds to it between runs. */
  corpus: readonly Scenario[];
  now: number;
}

/** Stands for every namespace that the files do not mention. */
const ELSEWHERE = 'elsewhere';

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

/**
 * Requests and spawn chains made of the policies' own words. Most are a scenario of the corpus with a few changes, or
 * with one more child, so that conditions are met one at a time and chains grow.
 */
export function scenarios(sources: Sources): fc.Arbitrary<Scenario> {
  const { set, corpus, targets } = sources;
  const named = [...set.view.platformPolicies(), ...targets]
    .flatMap((policy) => cluesIn(policy, [policy.match, ...selectorsOf(policy).map(({ when }) => when)]))
    .filter(({ paths }) => paths.some((path) => NAMESPACE_FIELDS.includes(path.join('.'))))
    .flatMap(({ texts }) => texts.flatMap((text) => [text, `${text}x`, `x${text}`].find(isNamespace) ?? []));

  const known = new Map<string, Material>();
  const materialFor = (namespace: string) => {
    const material = known.get(namespace) ?? materialIn(namespace, sources);
    known.set(namespace, material);
    return material;
  };
  const fresh = fc.constantFrom(...sortedSet([...set.namespaces, ...named, ELSEWHERE])).chain((namespace) => {
    const { start, conditions, moves } = materialFor(namespace);
    return fc.tuple(start, all(conditions, moves)).map(([scenario, chosen]) => varied(scenario, chosen));
  });
  const variation = fc.nat().chain((index) => {
    const scenario = corpus[index % corpus.length];
    if (!scenario) return fresh;
    const { conditions, moves, maySpawn } = materialFor(scenario.namespace);
    return fc
      .tuple(fc.boolean(), all(seldom(conditions, 6), moves))
      .map(([spawns, chosen]) =>
        varied(spawns && maySpawn(scenario) ? withChild(scenario) : scenario, chosen),
      );
  });
  return fc.oneof(fresh, { arbitrary: variation, weight: 3 });
}

const isNamespace = (name: string) => dnsLabel.safeParse(name).success;

/** What the scenarios of one namespace are made of. */
interface Material {
  start: fc.Arbitrary<Scenario>;
  /** Moves that bear on `match` and `require`. */
  conditions: fc.Arbitrary<Move[]>;
  moves: fc.Arbitrary<Move[]>;
  /** Whether some rule is likely to name the scenario's first agent. */
  maySpawn: (scenario: Scenario) => boolean;
}

function materialIn(namespace: string, { set, targets, now }: Sources): Material {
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
          (scenario) =>
            ASK[kind](item.replace(OWNER, () => nameOf(scenario)))(scenario),
      );
      if (KINDS[kind].refusal) return seldom(anyOf(moves), rule.sense === 'grant' ? 3 : 6);
      const several = fc.array(fc.constantFrom(...moves), { minLength: 1, maxLength: 6 });
      return kind === 'credentials' ? all(several, seldom(anyOf(items.map(askByVariable)), 12)) : several;
    });
    return all(...asks, steering(policy, [policy.match, rule.when, rule.where]));
  };
  const aims = (of: readonly Policy[], most: number) => {
    const options = of.flatMap((policy) => selectorsOf(policy).map((rule) => aim(policy, rule)));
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
    aims(policies, 3),
    aims(targets, 1),
    mostly(anyOf(policies.flatMap(stateMoves)), 2),
    seldom(anyOf([...ODDITIES, ...policies.flatMap(limitMoves), ...environmentMoves(set, namespace)]), 4),
  );
  const start = fc
    .tuple(
      fc.oneof(...origins(policies, set, namespace)),
      fc.constantFrom(...(runnable.length > 0 ? runnable : [...images, 'example.com/x:1.0'])),
    )
    .map(([origin, containerImage]): Scenario => ({
      namespace,
      ...origin,
      request: { mode: 'subagent', task: { prompt: 'x' }, agent: { image: { containerImage } } },
    }));
  const parents = policies.flatMap(({ spawns }) => spawns.map((spawn) => spawn.parents));
  return {
    start,
    moves,
    conditions: all(...everyPolicy.map((policy) => mostly(steering(policy, conditionsOf(policy)), 2))),
    maySpawn: (scenario) => {
      const { name = 'request' } = (scenario.parents?.[0] ?? scenario).metadata ?? {};
      return parents.some(
        (each) => each.covers(nameOf(scenario)) || each.covers(`${GENERATED_PREFIX}${name}-000000`),
      );
    },
  };
}

function varied(original: Scenario, moves: readonly Move[]): Scenario {
  const scenario = structuredClone(original);
  for (const move of moves) move(scenario);
  return scenario;
}

/** The child starts from its parent's request, so it tends to ask for what the parent holds, and more. */
function withChild({
  metadata = {},
  request,
  sessionState,
  spawned,
  parents = [],
  ...setting
}: Scenario): Scenario {
  const { name, ...inherited } = metadata;
  const parent = { metadata, request, ...(sessionState && { sessionState }), ...(spawned && { spawned }) };
  return {
    ...setting,
    parents: structuredClone([...parents, parent]),
    metadata: inherited,
    request: { task: { prompt: 'x' }, ...request, mode: 'subagent' },
  };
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
  (scenario) =>
    put(scenario, ['request'], {
      agent: { image: (scenario.request?.agent as { image?: unknown } | undefined)?.image },
    }),
] satisfies Move[];

/** Session state is only ever what some `onComplete` wrote. */
const stateMoves = ({ spawns }: Policy): Move[] =>
  spawns.flatMap(({ source }) =>
    (source.onComplete ?? []).map(
      ({ key, value }): Move =>
        (scenario) =>
          put(scenario, ['sessionState', key], value),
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
          (scenario) =>
            put(scenario, ['spawned', count], value),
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
          (scenario) =>
            put(scenario, ['request'], { environment: `${qualifiedName}/${name}`, task: { prompt: 'x' } }),
      ),
    );
