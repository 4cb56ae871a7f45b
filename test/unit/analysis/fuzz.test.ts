import { describe, expect, test } from 'vitest';
import { fuzz, type FuzzReport } from '../../../src/analysis/fuzz/fuzz.ts';
import { violations } from '../../../src/analysis/fuzz/oracle.ts';
import { compileNevers } from '../../../src/analysis/never.ts';
import { play, type Turn } from '../../../src/analysis/scenario.ts';
import type { Never, Scenario } from '../../../src/analysis/suite.ts';
import type { Manifest } from '../../../src/api/manifest.ts';
import type { PolicySpec } from '../../../src/api/policy.ts';
import { folderOf, remit } from '../../support/remit.ts';
import { suiteOf, yamlOf } from '../../support/suites.ts';
import { EVERYTHING, namespacePolicy, NOW, platformPolicy, taskOf, world } from '../../support/world.ts';

const IMAGES = { name: 'images', images: ['ghcr.io/example/*'] };
const agent = { image: { containerImage: expect.any(String) } };

function run(platform: PolicySpec, team: PolicySpec, never: Never[] = [], seed = 1) {
  const { view } = world(platformPolicy({ allow: [EVERYTHING], ...platform }), namespacePolicy(team));
  const nevers = [compileNevers({ name: 'suite', never })];
  return fuzz(
    { view, namespaces: ['team1'], defined: new Set(['team1']) },
    { nevers, seeds: [], seed, runs: 300, now: NOW },
  );
}

test('finds an expression that fails only behind two conditions, and keeps only what that takes', async () => {
  const when =
    "'interns' in requester.groups && object.spec.agent.workloadType == 'job' && object.metadata.labels.mentor == ''";
  const { counterexamples } = await run(
    {},
    { allow: [IMAGES], deny: [{ name: 'interns', when, credentials: ['*'] }] },
  );
  expect(counterexamples).toEqual([
    {
      message: expect.stringMatching(
        /^an expression fails: namespace policy team, spec\.deny\[0]\.when: .*mentor/,
      ),
      scenario: {
        namespace: 'team1',
        requester: { user: 'someone', groups: ['interns'] },
        request: { agent: { ...agent, workloadType: 'job' } },
      },
    },
  ]);
});

test('finds a failure in an allow rule, which only warns, and in a policy in audit mode', async () => {
  const failing = { name: 'a', skills: ['a'], when: "object.spec.agent.framework == 'x'" };
  expect((await run({}, { allow: [IMAGES, failing] })).counterexamples).toMatchObject([
    { message: expect.stringContaining('spec.allow[1].when') },
  ]);

  const { view } = world(
    platformPolicy({ allow: [IMAGES], namespacePolicy: 'optional' }),
    platformPolicy({ enforcement: 'audit', deny: [failing] }, 'trial'),
  );
  const { counterexamples } = await fuzz(
    { view, namespaces: [], defined: new Set() },
    { nevers: [], seeds: [], seed: 1, runs: 20, now: NOW },
  );
  expect(counterexamples).toMatchObject([
    { message: expect.stringContaining('platform policy trial, spec.deny[0].when') },
  ]);
});

test('finds an item where an allowed pattern and a forbidden one overlap', async () => {
  const team = { allow: [IMAGES, { name: 'git', capabilities: ['github.*'] }] };
  const never = [{ name: 'deleting', capabilities: ['*.delete'] }];
  expect((await run({}, team, never)).counterexamples).toMatchObject([
    {
      scenario: {
        request: { delegation: { requestedCapabilities: [expect.stringMatching(/^github\..*\.delete$/)] } },
      },
    },
  ]);
  expect((await run({ deny: never }, team, never)).counterexamples).toEqual([]);
});

test('finds what is allowed only at some hours', async () => {
  const team = { allow: [IMAGES, { name: 'night', credentials: ['db'], when: 'now.getHours() < 4' }] };
  expect((await run({}, team, [{ name: 'db', credentials: ['db'] }])).counterexamples).toMatchObject([
    { scenario: { time: expect.stringMatching(/T0[0-3]:/) } },
  ]);
});

describe('a spawn chain', () => {
  const rule = { name: 'boss', parents: ['boss'], maxDepth: 3, approval: { count: 0 } };
  const team = (where?: string) => ({
    allow: [IMAGES, { name: 'all', capabilities: ['search', 'refund'] }],
    spawns: [
      {
        ...rule,
        holds: { capabilities: ['search', 'refund'] },
        pool: { capabilities: ['search', 'refund'], where },
      },
    ],
  });
  const never = [
    { name: 'deep-refunds', capabilities: ['refund'], when: 'parent != null && parent.depth >= 2' },
  ];

  test.each([1, 2])('that reaches a never at depth three is found and shrunk, with seed %i', async (seed) => {
    const request = {
      mode: 'subagent',
      task: { prompt: 'x' },
      agent,
      delegation: { requestedCapabilities: ['refund'] },
    };
    expect((await run({ spawns: [rule] }, team(), never, seed)).counterexamples).toEqual([
      {
        message: 'capabilities refund is granted, against never deep-refunds of suite suite',
        scenario: {
          namespace: 'team1',
          requester: { serviceAccount: 'boss' },
          parents: [{ request }, { request }],
          request,
        },
      },
    ]);
  });

  test('goes as deep, and finds nothing, once the pool is fixed', async () => {
    const report = await run({ spawns: [rule] }, team("item != 'refund' || parent.depth < 2"), never);
    expect(report).toMatchObject({ counterexamples: [], depth: 3, unreached: [] });
  });
});

describe('the oracle', () => {
  const rule = {
    name: 'boss',
    parents: ['boss'],
    maxDepth: 2,
    holds: { capabilities: ['*'] },
    pool: { capabilities: ['a*'] },
  };
  const { view } = world(
    platformPolicy({
      allow: [EVERYTHING],
      deny: [{ name: 'no', capabilities: ['admin'] }],
      limits: { cpu: 1 },
      spawns: [rule],
    }),
    namespacePolicy({ allow: [{ ...IMAGES, capabilities: ['a', 'ab', 'admin', 'b'] }], spawns: [rule] }),
  );
  const request = taskOf({ delegation: { requestedCapabilities: ['a'] } });
  const scenario: Scenario = {
    namespace: 'team1',
    requester: { serviceAccount: 'boss' },
    parents: [{ request }],
    request,
  };

  function faultsAfter(tamper: (manifest: Manifest, turn: Turn) => unknown): string[] {
    const turns = play(structuredClone(scenario), view, NOW);
    const last = turns[1];
    if (!last?.review.allowed) throw new Error('the child was refused');
    tamper(last.review.manifest, last);
    return violations(turns, view.policies('team1'), []).map(({ id }) => id);
  }
  const granting = (item: string) => (manifest: Manifest) => manifest.scope.capabilities.push(item);

  test('accepts the true answers', () => expect(faultsAfter(() => undefined)).toEqual([]));

  test.each<[string, Parameters<typeof faultsAfter>[0]]>([
    ['was not asked for', granting('ab')],
    ['is not held by the parent', granting('ab')],
    ['is on no allow list of one tier', granting('ac')],
    ['is denied without condition', granting('admin')],
    ["is outside the parent's holds or pool", granting('b')],
    ['limit cpu', ({ limits }) => (limits.cpu = '1001m')],
    ['cap maxCreationsPerSession', (_, { step }) => (step.spawned = { inSession: 3 })],
    ['ceiling', (manifest) => (manifest.image = 'ghcr.io/example/agent:2')],
  ])('notices a wrong answer: %s', (id, tamper) => {
    expect(faultsAfter(tamper)).toContain(id);
  });
});

describe('the command', () => {
  const policies = yamlOf(
    platformPolicy({ allow: [EVERYTHING] }),
    namespacePolicy({ allow: [{ ...IMAGES, egress: ['*.example.com'] }] }),
  );
  const never = [{ name: 'vault', egress: ['vault.example.com'] }];

  test('exits 1 with a counterexample that fails as a test case too', async () => {
    const input = `${policies}---\n${yamlOf(suiteOf([{ name: 'a', expect: { admitted: {} } }], { never }))}`;
    const { status, stdout } = await remit(['fuzz', '-', '--runs', '200', '-o', 'json'], { input });
    expect(status).toBe(1);

    const [found] = (JSON.parse(stdout) as FuzzReport).counterexamples;
    const replay = suiteOf([{ name: 'found', ...found?.scenario, expect: { admitted: {} } }], {
      defaults: {},
    });
    const cwd = folderOf({ 'policies.yaml': policies, 'found.test.yaml': yamlOf(replay) });
    expect((await remit(['test', '.'], { cwd })).stdout).toContain('+ admitted: egress vault.example.com');
  });

  test('does not report success when it could get nothing admitted', async () => {
    expect(
      await remit(['fuzz', '-', '--runs', '50'], { input: yamlOf(platformPolicy({ allow: [EVERYTHING] })) }),
    ).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('the run shows nothing'),
    });
  });
});
