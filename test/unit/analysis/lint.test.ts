import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { lint } from '../../../src/analysis/lint/lint.ts';
import { coversAll, coversSome } from '../../../src/analysis/lint/patterns.ts';
import { spawnTrees } from '../../../src/analysis/lint/spawn-trees.ts';
import { policiesOf, type PolicySet } from '../../../src/analysis/policy-set.ts';
import type { Kind } from '../../../src/api/decision.ts';
import { fieldName } from '../../../src/api/parse.ts';
import type { PolicySpec, Selector } from '../../../src/api/policy.ts';
import type { KubeObject } from '../../../src/api/resources.ts';
import { compilePolicy, type Rule } from '../../../src/policy/compile.ts';
import { KINDS } from '../../../src/scope/kinds.ts';
import { remit } from '../../support/remit.ts';
import { yamlOf } from '../../support/suites.ts';
import { namespacePolicy, NOW, platformPolicy, world } from '../../support/world.ts';

function setOf(objects: KubeObject[]): PolicySet {
  const defined = new Set(
    objects.filter(({ kind }) => kind === 'Namespace').map(({ metadata }) => metadata.name),
  );
  const set = { view: world(...objects).view, namespaces: ['team1'], defined };
  expect(policiesOf(set).flatMap(({ policy }) => policy.problems)).toEqual([]);
  return set;
}

const findings = (objects: KubeObject[], ignored = '') =>
  lint(setOf(objects), () => ignored, NOW).map(
    ({ check, policy, path }) => `${check} ${policy.name} ${fieldName(path)}`,
  );

const allowing = (...rules: Selector[]) => ({
  allow: rules.map((rule, index) => ({ name: `rule-${index}`, ...rule })),
});
const platform = (rule: Selector, rest?: PolicySpec) => platformPolicy({ ...allowing(rule), ...rest });
const team = (rule: Selector, rest?: PolicySpec) => namespacePolicy({ ...allowing(rule), ...rest });
const denying = (rule: Selector) => ({ deny: [{ name: 'denial', ...rule }] });
const teamWhen = (when: string, rest?: PolicySpec) => [team({ capabilities: ['a'], when }, rest)];
const labelled = (tier: string): KubeObject => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: 'team1', labels: { tier } },
});
const spawning = (rule: object, parents = ['boss']) => ({ spawns: [{ name: 'boss', parents, ...rule }] });

const GOLD = platformPolicy(
  {
    match: "namespaceObject.metadata.labels[?'tier'].orValue('') == 'gold'",
    ...allowing({ capabilities: ['gpu'] }),
  },
  'gold',
);
const TIED = "image.repository == 'example/reviewer'";
const WHEN = 'never-applies team spec.allow[0].when';
const OPEN = 'credentials-any-image team spec.allow[0].credentials[0]';

/** Each row has policies with one flaw, its finding, and near misses that have none. */
describe.each<[string, KubeObject[], string, ...KubeObject[][]]>([
  [
    'a condition that is always false',
    teamWhen("requester.name == 'a' && variables.on", { variables: [{ name: 'on', expression: '1 > 2' }] }),
    WHEN,
    teamWhen("requester.name == 'a' || false"),
  ],
  [
    'a test beside its opposite',
    teamWhen("requester.name == 'a' && requester.name != 'a'"),
    WHEN,
    teamWhen("requester.name == 'a' && requester.name != 'b'"),
  ],
  [
    'a test beside its negation',
    teamWhen("'a' in requester.groups && !('a' in requester.groups)"),
    WHEN,
    teamWhen("'a' in requester.groups && !('b' in requester.groups)"),
  ],
  [
    'a time that ends before it begins',
    teamWhen("now > timestamp('2031-01-01T00:00:00Z') && now < timestamp('2030-01-01T00:00:00Z')"),
    WHEN,
    teamWhen("now > timestamp('2030-01-01T00:00:00Z') && now < timestamp('2031-01-01T00:00:00Z')"),
  ],
  ...["image.digest != ''", `${TIED} || 'ops' in requester.groups`].map(
    (when): [string, KubeObject[], string, ...KubeObject[][]] => [
      `a credential for any image where ${when}`,
      [team({ images: ['*'], credentials: ['key'], when })],
      OPEN,
      [
        team({
          images: ['*'],
          credentials: ['key'],
          when: `${TIED} || image.repository.startsWith('ours/')`,
        }),
      ],
    ],
  ),
  [
    'every host but one',
    [team({ egress: ['*'], where: "item != 'pastebin.com'" })],
    'wildcard-egress team spec.allow[0].egress[0]',
    [team({ egress: ['*'], where: "item.endsWith('.example.com')" })],
    [team({ egress: ['*.svc'] })],
  ],
  [
    'a value that a field never has',
    teamWhen("requester.type == 'User'"),
    WHEN,
    teamWhen("requester.type in ['User', 'user']"),
    teamWhen("requester.type != 'User'"),
  ],
  [
    'two values for one field',
    teamWhen("requester.name == 'a'", { match: "'b' == requester.name" }),
    WHEN,
    teamWhen("requester.name == 'a' || requester.name == 'b'"),
    teamWhen(
      "object.metadata.labels.?x.orValue('a') == 'a' && object.metadata.labels.?x.orValue('b') == 'b'",
    ),
  ],
  [
    'a deadline that has passed',
    teamWhen("now < timestamp('2027-01-05T11:00:00Z')"),
    WHEN,
    teamWhen("now < timestamp('2027-01-05T13:00:00Z')"),
    teamWhen("timestamp('2027-01-05T11:00:00Z') < now"),
    teamWhen('now.getHours() < 5'),
  ],
  [
    'a match for another namespace',
    [namespacePolicy({ match: "object.metadata.namespace == 'team2'" })],
    'never-applies team spec.match',
    [platformPolicy({ match: "object.metadata.namespace == 'team2'" })],
  ],
  [
    'a rule that lists nothing',
    [team({ capabilities: [] })],
    'never-applies team spec.allow[0]',
    [team({ workspaceAccess: 'readOnly' })],
  ],
  [
    'a requirement that is always met',
    [namespacePolicy({ require: [{ name: 'r', expression: "image.tag != '' || true" }] })],
    'never-applies team spec.require[0].expression',
    [namespacePolicy({ require: [{ name: 'r', expression: 'false' }] })],
  ],
  [
    'a model without a route',
    [platform({ models: ['coder'] })],
    'never-applies base spec.allow[0].models[0]',
    [platform({ models: ['c*'] }, { modelRoutes: [{ name: 'coder', baseUrl: 'https://llm.example.com' }] })],
    [team({ models: ['coder'] })],
  ],
  [
    'a wildcard for what Remit made',
    [team({ configMaps: ['dyn-*'] })],
    'never-applies team spec.allow[0].configMaps[0]',
    [team({ configMaps: ['dyn-a'], capabilities: ['dyn-*'] })],
  ],
  [
    'a grant that the platform does not allow',
    [platform({ capabilities: ['git.*'] }), team({ capabilities: ['git.read', 'web.*'] })],
    'outside-platform team spec.allow[0].capabilities[1]',
    [platform({ capabilities: ['git.*'] }), team({ capabilities: ['*.read'] })],
    [team({ capabilities: ['web.*'] })],
  ],
  [
    'a port that the platform does not allow',
    [platform({ egress: ['*.example.com'] }), team({ egress: ['a.example.com:22'] })],
    'outside-platform team spec.allow[0].egress[0]',
    [platform({ egress: ['a.example.com'] }), team({ egress: ['*.example.com:443'] })],
  ],
  [
    'a grant that the platform denies',
    [
      platform({ images: ['*'] }, denying({ images: ['nginx'] })),
      team({ images: ['docker.io/library/nginx:1'] }),
    ],
    'outside-platform team spec.allow[0].images[0]',
    [platform({ images: ['*'] }, denying({ images: ['nginx:latest'] })), team({ images: ['nginx'] })],
    [
      platform({ images: ['*'] }, denying({ images: ['nginx'], when: 'parent != null' })),
      team({ images: ['nginx'] }),
    ],
  ],
  [
    'a grant that the platform allows only in other namespaces',
    [platformPolicy({}), GOLD, labelled('tin'), team({ capabilities: ['gpu'] })],
    'outside-platform team spec.allow[0].capabilities[0]',
    [platformPolicy({}), GOLD, labelled('gold'), team({ capabilities: ['gpu'] })],
    [platformPolicy({}), GOLD, team({ capabilities: ['gpu'] })],
  ],
  [
    'a parent that the platform does not name',
    [platformPolicy(spawning({}, ['chief'])), namespacePolicy(spawning({}))],
    'outside-platform team spec.spawns[0].parents[0]',
    [platformPolicy(spawning({}, ['b*'])), namespacePolicy(spawning({}))],
  ],
  [
    'a grant that its own tier denies',
    [team({ capabilities: ['git.admin'] }, denying({ capabilities: ['*.admin'] }))],
    'shadowed team spec.allow[0].capabilities[0]',
    [team({ capabilities: ['git.*'] }, denying({ capabilities: ['*.admin'] }))],
    [
      team({ capabilities: ['git.admin'] }),
      namespacePolicy({ enforcement: 'audit', ...denying({ capabilities: ['*'] }) }, 'trial'),
    ],
    [
      team({ capabilities: ['git.admin'] }),
      namespacePolicy({ match: 'parent != null', ...denying({ capabilities: ['*'] }) }, 'children'),
    ],
  ],
  [
    'a conditional rule inside an unconditional one',
    [
      namespacePolicy(
        allowing({ capabilities: ['git.write'], when: 'parent == null' }, { capabilities: ['git.*'] }),
      ),
    ],
    'shadowed team spec.allow[0]',
    [
      namespacePolicy(
        allowing({ capabilities: ['git.write'] }, { capabilities: ['git.*'], when: 'parent == null' }),
      ),
    ],
    [platformPolicy(allowing({ egress: ['db.prod.svc'] }, { egress: ['*.prod.svc'] }))],
  ],
  [
    'the second of two equal rules',
    [namespacePolicy(allowing({ skills: ['a b'] }, { skills: ['A-b'] }))],
    'shadowed team spec.allow[1]',
    [namespacePolicy(allowing({ skills: ['a'] }, { capabilities: ['a'] }))],
  ],
  [
    "a pool outside another rule's holds",
    [
      platformPolicy(spawning({ holds: { capabilities: ['web.*'] } })),
      namespacePolicy(spawning({ pool: { capabilities: ['git.read'] } })),
    ],
    'pool-outside-holds team spec.spawns[0].pool.capabilities[0]',
    [
      platformPolicy(spawning({ holds: { capabilities: ['web.*'] } })),
      namespacePolicy(spawning({ pool: { capabilities: ['*.read'] } })),
    ],
  ],
  [
    'a pool for a static parent that holds nothing',
    [platformPolicy(spawning({})), namespacePolicy(spawning({ pool: { capabilities: ['a'] } }))],
    'pool-outside-holds team spec.spawns[0].pool',
    [
      platformPolicy(spawning({}, ['*'])),
      namespacePolicy(spawning({ pool: { capabilities: ['a'] } }, ['dyn-a-*'])),
    ],
  ],
  [
    'a credential that neither tier ties to an image',
    [platform({ credentials: ['*'] }), team({ credentials: ['token'], when: "image.tag != ''" })],
    OPEN,
    [platform({ credentials: ['*'], when: TIED }), team({ credentials: ['token'] })],
    [
      platform({ credentials: ['*'] }),
      team(
        { credentials: ['token'], when: 'variables.ok' },
        { variables: [{ name: 'ok', expression: TIED }] },
      ),
    ],
    [team({ credentials: ['token'] }, denying({ credentials: ['token'], when: `!(${TIED})` }))],
    [team({ credentials: ['token'], images: ['ghcr.io/a/b:1', 'ghcr.io/a/b:2'] })],
  ],
  [
    'a credential beside the images of its rule',
    [team({ credentials: ['token'], images: ['ghcr.io/a/*'] })],
    OPEN,
    [team({ images: ['ghcr.io/a/*'] })],
  ],
  [
    'a credential that namespaces get without a policy',
    [platform({ credentials: ['token'] }, { namespacePolicy: 'optional' }), namespacePolicy({})],
    'credentials-any-image base spec.allow[0].credentials[0]',
    [platform({ credentials: ['token'] }), namespacePolicy({})],
  ],
  ...['*', '*:80', '*.com', '0.0.0.0/0'].map((host): [string, KubeObject[], string, ...KubeObject[][]] => [
    `egress to ${host}`,
    [platform({ egress: ['*.example.com', '10.0.0.0/8', host] })],
    'wildcard-egress base spec.allow[0].egress[2]',
    [platform({ egress: [host], where: "item.endsWith('.example.com')" })],
    [platformPolicy(denying({ egress: [host] }))],
  ]),
])('%s', (_, flawed, finding, ...nearMisses) => {
  test('is reported', () => expect(findings(flawed)).toEqual([finding]));
  test('has near misses that are not', () =>
    expect(nearMisses.map((each) => findings(each))).toEqual(nearMisses.map(() => [])));
});

test('an accepted finding is left out, and a misspelt acceptance is a finding', () => {
  const wide = [platform({ egress: ['*'] })];
  expect(findings(wide, 'wildcard-egress/rule-0')).toEqual([]);
  expect(
    findings(wide, 'wildcard-egress/rule-9, wildcard/rule-0, shadowed').map((each) => each.split(' ')[0]),
  ).toEqual(['wildcard-egress', 'bad-ignore', 'bad-ignore', 'bad-ignore']);
});

const DIGEST = `@sha256:${'0'.repeat(64)}`;
const joined = (...parts: string[][]) =>
  parts.reduce((starts, ends) => starts.flatMap((start) => ends.map((end) => start + end)));

test.each<[Kind, string[], string[]]>([
  [
    'credentials',
    joined(['', 'a', 'dyn-'], ['*', 'b', '*b*'], ['', 'a']),
    joined(['', 'a', 'dyn-'], ['b', 'x', 'xbx'], ['', 'a']),
  ],
  [
    'egress',
    joined(
      ['*', '*.a.com', 'x.a.com', '*.x.a.com', '10.0.0.0/8', '10.1.0.0/16', '10.1.0.1'],
      ['', ':443', ':80'],
    ),
    joined(
      ['b.com', 'y.a.com', 'x.a.com', 'y.x.a.com', '10.2.0.1', '10.1.0.2', '10.1.0.1'],
      ['', ':80', ':22'],
    ),
  ],
  [
    'images',
    joined(['*', 'a.io/*', 'a.io/x', '*.io/x', 'x'], ['', ':1', ':1*', ':latest', DIGEST, `:1${DIGEST}`]),
    joined(
      ['a.io/x', 'a.io/y', 'b.io/x', 'x'],
      ['', ':1', ':12', ':2', ':latest', DIGEST, `:1${DIGEST}`, `:2${DIGEST}`],
    ),
  ],
])('what lint concludes about two patterns of %s holds for every item', async (kind, patterns, items) => {
  const side = fc.record({
    pattern: fc.constantFrom(...patterns),
    list: fc.constantFrom('allow', 'deny' as const),
  });
  const ruleOf = ({ pattern, list }: { pattern: string; list: 'allow' | 'deny' }) =>
    compilePolicy(platformPolicy({ [list]: [{ name: 'rule', [KINDS[kind].field]: [pattern] }] }))[
      list
    ][0] as Rule;
  const covered = (rule: Rule) => items.filter((item) => rule.matchers[kind]?.covers(item));
  await fc.assert(
    fc.property(side, side, (one, other) => {
      const [outer, inner] = [ruleOf(one), ruleOf(other)];
      const entry = { kind, pattern: other.pattern, sense: inner.sense, path: [] };
      const shared = covered(inner).filter((item) => covered(outer).includes(item));
      // Lint never asks whether a grant covers a restriction.
      if ((one.list === 'deny' || other.list === 'allow') && coversAll(outer, entry))
        expect(shared).toEqual(covered(inner));
      if (one.list === 'allow' && other.list === 'allow' && !coversSome(outer, entry))
        expect(shared).toEqual([]);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

describe('a spawn tree', () => {
  const wide = { maxDepth: 3, maxCreationsPerSession: 5, maxConcurrent: 2 };
  const tree = (depth: number, perSession: number, atOnce: number, parent = 'boss') => ({
    namespace: 'team1',
    parent,
    depth,
    perSession,
    atOnce,
  });

  test.each<[string, KubeObject[], object[]]>([
    [
      'has the defaults',
      [platformPolicy(spawning({})), namespacePolicy(spawning({ maxDepth: 4 }))],
      [tree(1, 3, 10)],
    ],
    [
      'takes the strictest of both tiers',
      [platformPolicy(spawning(wide, ['*'])), namespacePolicy(spawning({ maxCreationsPerSession: 3 }))],
      [tree(3, 39, 14)],
    ],
    [
      'is not bounded by a rule that applies only sometimes',
      [
        platformPolicy(spawning(wide)),
        platformPolicy({ match: 'now.getHours() < 6', ...spawning({}) }, 'night'),
        namespacePolicy(spawning({})),
      ],
      [tree(3, 155, 14)],
    ],
    [
      'is listed for patterns that only overlap',
      [platformPolicy(spawning({}, ['a*'])), namespacePolicy(spawning({}, ['*z']))],
      [tree(1, 3, 10, '*z')],
    ],
    [
      'is empty under a cap of zero',
      [platformPolicy(spawning({ maxCreationsPerHour: 0 })), namespacePolicy(spawning({}))],
      [tree(1, 0, 0)],
    ],
    ['does not exist if one tier is silent', [platformPolicy(spawning({})), namespacePolicy({})], []],
  ])('%s', (_, objects, trees) => {
    expect(spawnTrees(setOf(objects), NOW)).toEqual(trees);
  });
});

test('the command gives the line of each finding, and of a pool outside its own holds', async () => {
  const lineOf = (input: string, text: string) =>
    input.split('\n').findIndex((line) => line.includes(text)) + 1;
  const wide = yamlOf(platform({ egress: ['a.example.com', '*.org'] }));
  const { status, stdout } = await remit(['lint', '-', '-o', 'json'], { input: wide });
  expect(status).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    findings: [{ file: 'stdin', line: lineOf(wide, '*.org'), check: 'wildcard-egress', rule: 'rule-0' }],
  });

  const invalid = yamlOf(platformPolicy(spawning({ holds: {}, pool: { skills: ['a'] } })));
  expect(await remit(['lint', '-'], { input: invalid })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(`stdin:${lineOf(invalid, 'skills')}:.*reaches outside holds`),
  });
});
