import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { Ajv } from 'ajv';
import { describe, expect, test } from 'vitest';
import { Coverage } from '../../../src/analysis/coverage.ts';
import { runCase } from '../../../src/analysis/run-case.ts';
import { suiteJsonSchema } from '../../../src/analysis/suite.ts';
import { readDocuments } from '../../../src/cli/documents.ts';
import { readSuiteFiles } from '../../../src/cli/suite-files.ts';
import { folderOf, remit } from '../../support/remit.ts';
import { suiteOf, yamlOf } from '../../support/suites.ts';
import { EVERYTHING, namespacePolicy, NOW, platformPolicy, taskOf } from '../../support/world.ts';

const POLICIES = yamlOf(
  platformPolicy({
    allow: [EVERYTHING],
    deny: [{ name: 'no-admin', capabilities: ['*.admin'] }],
    approvals: [{ name: 'writes', capabilities: ['*.write'], count: 2 }],
    limits: { cpu: '250m' },
    spawns: [{ name: 'boss', parents: ['boss', 'dyn-lead-*'], approval: { count: 0 } }],
  }),
  namespacePolicy({
    allow: [{ name: 'team', images: ['*'], capabilities: ['git.*'], egress: ['*'] }],
    require: [{ name: 'not-bob', expression: "requester.name != 'bob'" }],
    spawns: [{ name: 'boss', parents: ['boss', 'dyn-lead-*'] }],
  }),
);

const folderWith = (suite: object) => folderOf({ 'policies.yaml': POLICIES, 'a.test.yaml': yamlOf(suite) });
const read = (suite: object) => readSuiteFiles([folderWith(suite)], 'default');
const asking = (...requestedCapabilities: string[]) => ({ delegation: { requestedCapabilities } });
const NOTHING = { admitted: {} };

async function differencesOf(testCase: object, rest?: object): Promise<string[]> {
  const { set, suites } = await read(suiteOf([{ name: 'case', ...testCase }], rest));
  const bench = {
    view: set.view,
    now: NOW,
    nevers: suites.map(({ nevers }) => nevers),
    coverage: new Coverage([]),
  };
  return suites.flatMap(({ cases }) => cases.flatMap((each) => runCase(each, bench)));
}

describe('a case', () => {
  const request = asking('git.read', 'git.write', 'git.admin');
  const admitted = { capabilities: ['git.write', 'git.read'] };

  test.each<[string, object, string[]]>([
    [
      'passes when every part is as expected',
      {
        admitted,
        dropped: [
          {
            item: 'git.admin',
            kind: 'capabilities',
            by: 'platform',
            policy: 'base',
            rule: 'no-admin',
            message: 'denied',
          },
        ],
        approvals: [{ rule: 'writes', count: 2 }],
        limits: { cpu: 0.25 },
        warnings: [],
      },
      [],
    ],
    [
      'fails on an item too many and on one too few',
      { admitted: { capabilities: ['git.read'], egress: ['Example.com:443'] } },
      ['- admitted: egress example.com', '+ admitted: capabilities git.write'],
    ],
    [
      'fails on a drop by another tier',
      { admitted, dropped: [{ item: 'git.admin', by: 'namespace' }] },
      [
        '- dropped: item: git.admin, by: namespace',
        '+ dropped: capabilities git.admin (platform policy base, rule no-admin): denied by this rule',
      ],
    ],
    [
      'fails on an approval that it does not list',
      { admitted, approvals: [] },
      [expect.stringMatching(/^\+ approval: .*writes, count: 2/)],
    ],
    ['fails on another limit', { admitted, limits: { cpu: 1 } }, ['- limit: cpu 1', '+ limit: cpu 250m']],
    ['fails on a warning that never came', { admitted, warnings: ['no effect'] }, ['- warning: no effect']],
    [
      'fails if it expects a refusal',
      { refusals: [{ reason: 'ImageNotAllowed' }] },
      ['- refusal: reason: ImageNotAllowed', '+ admitted: capabilities git.read, capabilities git.write'],
    ],
  ])('%s', async (_, expectation, differences) => {
    expect(await differencesOf({ request, expect: expectation })).toEqual(differences);
  });

  test('does not pass on a refusal for another cause, such as a misspelt field', async () => {
    const refusals = [{ reason: 'RequirementFailed', rule: 'not-bob' }];
    expect(await differencesOf({ requester: { user: 'bob' }, expect: { refusals } })).toEqual([]);
    expect(
      await differencesOf({ requester: { user: 'bob' }, request: { delegaton: {} }, expect: { refusals } }),
    ).toEqual([
      '- refusal: reason: RequirementFailed, rule: not-bob',
      expect.stringMatching(/^\+ refusal: InvalidRequest: .*did you mean "delegation"/),
    ]);
  });

  test('pairs a vague refusal with the cause that a precise one does not need', async () => {
    const refusals = [{ reason: 'SpawnNotAllowed' }, { reason: 'SpawnNotAllowed', message: 'platform tier' }];
    expect(
      await differencesOf({
        requester: { serviceAccount: 'stranger' },
        request: taskOf(),
        expect: { refusals },
      }),
    ).toEqual([]);
  });

  test('holds a child to what its dynamic parent was admitted with', async () => {
    const parents = [{ metadata: { name: 'lead' }, request: asking('git.read') }];
    const expectation = {
      admitted: { capabilities: ['git.read'] },
      dropped: [{ item: 'git.log', by: 'parent' }],
    };
    expect(
      await differencesOf({ parents, request: taskOf(asking('git.read', 'git.log')), expect: expectation }),
    ).toEqual([]);
  });

  test('fails if a parent is refused, even when it expects the same refusal', async () => {
    const testCase = {
      requester: { user: 'bob' },
      parents: [{}],
      expect: { refusals: [{ reason: 'RequirementFailed' }] },
    };
    expect(await differencesOf(testCase)).toEqual([
      expect.stringMatching(/^! parents\[0] is refused: RequirementFailed/),
    ]);
  });

  test.each([
    [{ inSession: 2, lastHour: 59, running: 9 }, NOTHING],
    [{ lastHour: 60 }, { refusals: [{ reason: 'SpawnLimitReached', message: 'maxCreationsPerHour' }] }],
  ])('counts %o against the caps', async (spawned, expectation) => {
    expect(
      await differencesOf({
        requester: { serviceAccount: 'boss' },
        request: taskOf(),
        spawned,
        expect: expectation,
      }),
    ).toEqual([]);
  });

  test('fails if it gives session state to a requester without a session', async () => {
    expect(await differencesOf({ sessionState: { done: true }, expect: NOTHING })).toEqual([
      expect.stringContaining('need a parent'),
    ]);
  });

  test('fails if what it expects is declared never to be granted', async () => {
    const testCase = { request: asking('git.write'), expect: { admitted: { capabilities: ['git.write'] } } };
    const never = { name: 'writes', capabilities: ['*.write'] };
    expect(await differencesOf(testCase, { never: [never] })).toEqual([
      '! capabilities git.write is granted, against never writes of suite suite',
    ]);
    expect(await differencesOf(testCase, { never: [{ ...never, unlessApproved: true }] })).toEqual([]);
    expect(
      await differencesOf(testCase, { never: [{ ...never, when: "object.metadata.labels.x == ''" }] }),
    ).toEqual([expect.stringContaining('! suite suite, spec.never[0].when:')]);
  });
});

test.each<[string, object, RegExp]>([
  ['no cases', suiteOf([]), /spec\.cases: must have from 1/],
  [
    'an unknown key',
    suiteOf([{ name: 'a', expect: { ...NOTHING, droped: [] } }]),
    /a\.test\.yaml:\d+:\d+: .*did you mean "dropped"/,
  ],
  ['no expectation', suiteOf([{ name: 'a', expect: {} }]), /must have one of admitted and refusals/],
  [
    'an unknown reason',
    suiteOf([{ name: 'a', expect: { refusals: [{ reason: 'No' }] } }]),
    /refusals\[0]\.reason/,
  ],
  [
    'a misspelt rule',
    suiteOf([{ name: 'a', expect: { ...NOTHING, dropped: [{ item: 'x', rule: 'no-admn' }] } }]),
    /dropped\[0]\.rule: there is no .* rule "no-admn", did you mean "no-admin"/,
  ],
  [
    'a misspelt policy',
    suiteOf([{ name: 'a', expect: { ...NOTHING, approvals: [{ policy: 'bse', rule: 'writes' }] } }]),
    /no policy "bse"/,
  ],
  [
    'one name twice',
    suiteOf([
      { name: 'a', expect: NOTHING },
      { name: 'a', expect: NOTHING },
    ]),
    /cases\[1]\.name: is used twice/,
  ],
  ['no requester', suiteOf([{ name: 'a', expect: NOTHING }], { defaults: {} }), /requester: is required/],
  [
    'a time without a zone',
    suiteOf([{ name: 'a', time: '2030-01-01T00:00:00', expect: NOTHING }]),
    /time: must be a time with a zone/,
  ],
  [
    'a never that does not compile',
    suiteOf([{ name: 'a', expect: NOTHING }], {
      never: [{ name: 'n', egress: ['*'], when: 'requestor.name' }],
    }),
    /spec\.never\[0]\.when: unknown name "requestor"/,
  ],
  [
    'a missing file',
    suiteOf([{ name: 'a', expect: NOTHING }], { policies: ['gone.yaml'] }),
    /spec\.policies\[0]: .*no such file/,
  ],
])('a suite with %s is an error', async (_, suite, message) => {
  await expect(read(suite)).rejects.toThrow(message);
});

test('a suite may hold more values than one Kubernetes object can', async () => {
  const cases = Array.from({ length: 2000 }, (_, index) => ({
    name: `case ${index}`,
    request: asking('a', 'b', 'c'),
    expect: NOTHING,
  }));
  const folder = folderOf({ 'policies.yaml': POLICIES, 'a.json': JSON.stringify(suiteOf(cases)) });
  expect((await readSuiteFiles([folder], 'default')).suites[0]?.cases).toHaveLength(2000);
});

describe('the command', () => {
  const mixed = suiteOf([
    { name: 'passes', expect: NOTHING },
    { name: 'a <b> & "c"\u001b[2J', request: asking('git.read'), expect: NOTHING },
  ]);

  test('writes JUnit in which names stay text, and exits 1 on a failure', async () => {
    const { status, stdout } = await remit(['test', '.', '-o', 'junit'], { cwd: folderWith(mixed) });
    expect(status).toBe(1);
    expect(stdout).toContain('<testsuites name="remit" tests="2" failures="1">');
    expect(stdout).toMatch(
      /<testcase name="a &#60;b&#62; &#38; &#34;c&#34;\\u001b\[2J" .* line="\d+"><failure .*git\.read<\/failure>/,
    );
  });

  test('lists the rules that had no effect, and fails below --min-coverage', async () => {
    const cwd = folderWith(suiteOf([{ name: 'a', request: asking('git.admin'), expect: NOTHING }]));
    const { status, stdout } = await remit(['test', '.', '-o', 'json', '--min-coverage', '43'], { cwd });
    expect(status).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      failed: 0,
      coverage: {
        rules: 7,
        covered: 3,
        uncovered: ['writes', 'boss', 'not-bob', 'boss'].map((rule) => ({ rule, file: 'policies.yaml' })),
      },
    });
  });

  test('exits 2 when there is no suite', async () => {
    expect(await remit(['test', '-'], { input: POLICIES })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('found no PolicyTest'),
    });
  });
});

describe('the shipped policies', () => {
  const files = readdirSync('policies', { recursive: true, encoding: 'utf8' }).map(
    (name) => `policies/${name}`,
  );
  const suites = files.filter((name) => name.endsWith('.test.yaml'));

  test.concurrent.for([['test', '--min-coverage', '100'], ['lint'], ['fuzz', '--runs', '500']])(
    'pass remit %s as one set',
    async (words, { expect }) => {
      expect(await remit([...words, 'policies'])).toMatchObject({ status: 0, stderr: '' });
    },
  );

  test('have a suite each', () => {
    const policies = files.filter((name) => name.endsWith('.yaml') && !suites.includes(name));
    expect(suites.map((name) => basename(name, '.test.yaml')).sort()).toEqual(
      policies.map((name) => basename(name, '.yaml')).sort(),
    );
  });

  test.each(suites)('pass %s on its own', async (file) => {
    const { set, suites } = await readSuiteFiles([file], 'default');
    const bench = { view: set.view, now: NOW, nevers: [], coverage: new Coverage([]) };
    expect(suites[0]?.cases.flatMap((each) => runCase(each, bench))).toEqual([]);
  });

  test('have suites that the editor schema accepts', async () => {
    const validate = new Ajv({ validateFormats: false, allowUnionTypes: true }).compile(suiteJsonSchema());
    expect((await readDocuments(suites)).filter(({ value }) => !validate(value))).toEqual([]);
    expect(validate(suiteOf([{ name: 'a', expct: NOTHING }]))).toBe(false);
  });
});
