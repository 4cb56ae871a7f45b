import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { parseDocuments } from '../../../src/cli/documents.ts';
import { folderOf, remit } from '../../support/remit.ts';
import { EVERYTHING, platformPolicy, taskOf, world } from '../../support/world.ts';

const HEAD = 'apiVersion: agent.rossoctl.dev/v1alpha1\nkind: ';

const POLICY = `${HEAD}PlatformAgentPolicy
metadata: { name: base }
spec:
  namespacePolicy: optional
  allow:
    - name: some
      images: ['*']
      capabilities: ['github.*']
  deny:
    - { name: no-admin, capabilities: ['*.admin'], message: Never. }
`;

const REQUEST = `${HEAD}DynamicAgentRequest
metadata: { name: review, namespace: team1 }
spec:
  agent: { image: { containerImage: 'nginx:1' } }
  delegation: { requestedCapabilities: [github.pr.read, github.admin] }
`;

const check = (policy: string | Buffer, request: string, ...more: string[]) =>
  remit(['check', '-p', 'policy.yaml', '-f', '-', '--as', 'alice', ...more], {
    cwd: folderOf({ 'policy.yaml': policy }),
    input: request,
  });

test('prints one JSON entry per request, and exits 1 if any is refused', async () => {
  const { status, stdout } = await check(
    POLICY,
    `${REQUEST}---\n${REQUEST.replace('agent:', 'agnet:')}`,
    '-o',
    'json',
  );
  expect(status).toBe(1);
  expect(JSON.parse(stdout)).toEqual([
    {
      name: 'review',
      namespace: 'team1',
      allowed: true,
      admitted: {
        capabilities: ['github.pr.read'],
        credentials: [],
        egress: [],
        skills: [],
        model: null,
        workspace: null,
        workspaceAccess: 'none',
      },
      dropped: [
        {
          kind: 'capabilities',
          item: 'github.admin',
          by: 'platform',
          policy: 'base',
          rule: 'no-admin',
          message: 'Never.',
        },
      ],
      refusals: [],
      warnings: [],
    },
    {
      name: 'review',
      namespace: 'team1',
      allowed: false,
      admitted: null,
      dropped: [],
      refusals: [
        {
          reason: 'InvalidRequest',
          field: 'spec.agnet',
          message: 'unknown field "agnet", did you mean "agent"?',
        },
      ],
      warnings: [],
    },
  ]);
});

test("prints a policy's text as text", async () => {
  const { status, stdout } = await check(POLICY.replace('Never.', '"\\e[2J\\nadmitted"'), REQUEST);
  expect(status).toBe(0);
  expect(stdout).toContain('team1/review: narrowed');
  expect(stdout).toContain('(platform policy base, rule no-admin): \\u001b[2J\\u000aadmitted');
});

test('decides for a dynamic parent from its exported request', async () => {
  const policy = platformPolicy({
    allow: [EVERYTHING],
    namespacePolicy: 'optional',
    spawns: [{ name: 's', parents: ['dyn-*'] }],
  });
  const parent = world(policy).start(taskOf({ delegation: { requestedCapabilities: ['a'] } }));
  const child = {
    ...parent.request,
    metadata: { name: 'child' },
    status: undefined,
    spec: taskOf({ delegation: { requestedCapabilities: ['a', 'b'] } }),
  };
  const files = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [policy, parent.request] });
  const { stdout } = await check(
    files,
    stringify(child),
    '-n',
    'team1',
    '--as',
    parent.user.username,
    '-o',
    'json',
  );
  expect(JSON.parse(stdout)).toMatchObject([
    { admitted: { capabilities: ['a'] }, dropped: [{ item: 'b', by: 'parent' }] },
  ]);
});

describe('exits 2, naming the place and the cause, for', () => {
  test('a fault inside an expression', async () => {
    const policy = `${POLICY}  match: >-\n    requester.name == 'a' &&\n    requester.nmae == 'b'\n`;
    const { status, stderr } = await check(policy, REQUEST);
    expect(status).toBe(2);
    expect(stderr).toMatch(/^error: policy.yaml:14:\d+: spec.match: .*nmae/);
    const [, source = '', caret = ''] = stderr.split('\n');
    expect(source.slice(caret.indexOf('^'))).toMatch(/^(requester\.)?nmae/);
  });

  test.each<[string, string | Buffer, string, RegExp]>([
    [
      'an unknown key',
      POLICY.replace('images', 'imgaes'),
      REQUEST,
      /policy.yaml:8:7: spec.allow\[0\].imgaes: .*did you mean "images"/,
    ],
    [
      'a misspelt kind',
      POLICY.replace('PlatformAgent', 'PlatformAgnet'),
      REQUEST,
      /policy.yaml:2:1: kind: .*did you mean "PlatformAgentPolicy"/,
    ],
    [
      'a key that is written twice',
      `${POLICY}  deny: []\n`,
      REQUEST,
      /policy.yaml:12:3: Map keys must be unique/,
    ],
    [
      'a policy that is defined twice',
      `${POLICY}---\n${POLICY.replace('Never', 'No')}`,
      REQUEST,
      /also defined, differently, at policy.yaml:1/,
    ],
    [
      'an unquoted wildcard',
      POLICY.replace("['github.*']", '[*.read]'),
      REQUEST,
      /policy.yaml:\d+:\d+: .*alias/,
    ],
    ['UTF-16', Buffer.from(`\ufeff${POLICY}`, 'utf16le'), REQUEST, /policy.yaml: is not UTF-8 text/],
    ['no requests', POLICY, '# nothing\n', /found no DynamicAgentRequest/],
  ])('%s', async (_, policy, request, message) => {
    expect(await check(policy, request)).toEqual({
      status: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });
});

describe('a file', () => {
  const read = (text: string) => parseDocuments(text, 'file').map(({ value }) => value);
  const clean = read(POLICY);

  test.each([
    ['with CRLF', POLICY.replaceAll('\n', '\r\n')],
    ['with CR', `# first\n${POLICY}`.replaceAll('\n', '\r')],
    ['among empty documents and comments', `---\n# first\n---\n${POLICY}---\n...\n`],
    ['as JSON', JSON.stringify(clean[0], null, '\t')],
    ['as a List', stringify({ apiVersion: 'v1', kind: 'List', items: clean })],
    ['with anchors', POLICY.replace('{ name: no-admin,', '{ <<: &shared { name: no-admin },')],
  ])('reads the same %s', (_, text) => expect(read(text)).toEqual(clean));

  test('with a byte order mark gives the same decision', async () => {
    expect(await check(`\ufeff${POLICY}`, `\ufeff${REQUEST}`)).toEqual(await check(POLICY, REQUEST));
  });

  test('has the scalars that kubectl gives it', () => {
    expect(read('{ a: yes, b: 2027-01-05, c: 22:22, d: 010 }')).toEqual([
      { a: true, b: '2027-01-05', c: '22:22', d: 8 },
    ]);
  });

  test('is refused if its aliases multiply', () => {
    const levels = Array.from(
      { length: 9 },
      (_, n) => `l${n + 1}: &l${n + 1} [${Array(9).fill(`*l${n}`).join(', ')}]`,
    );
    expect(() => read(['l0: &l0 [x]', ...levels].join('\n'))).toThrow(/file:1:1: Excessive alias count/);
  });
});
