import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { isRecord } from '../../../src/api/fields.ts';
import type { PolicySpec } from '../../../src/api/policy.ts';
import { RequestSpec } from '../../../src/api/request.ts';
import { impersonated } from '../../../src/resolve/caller.ts';
import {
  EVERYTHING,
  manifestOf,
  namespacePolicy,
  platformPolicy,
  reasonsOf,
  specOf,
  taskOf,
  world,
} from '../../support/world.ts';

const open: PolicySpec = { allow: [EVERYTHING] };
const images = { name: 'images', images: ['*'] };
const tiers = (platform: PolicySpec = {}, namespace: PolicySpec = {}) =>
  world(platformPolicy({ ...open, ...platform }), namespacePolicy({ ...open, ...namespace }));
const capabilities = (...requestedCapabilities: string[]) =>
  specOf({ delegation: { requestedCapabilities } });

describe('narrowing', () => {
  test('admits what both tiers allow, sorted and once, and says who dropped the rest', () => {
    const { ask } = tiers(
      { deny: [{ name: 'no-admin', capabilities: ['*.admin'], message: 'Never.' }] },
      { allow: [images, { name: 'some', capabilities: ['a.*', 'b.read'] }] },
    );
    const answer = ask(capabilities('b.read', 'a.admin', 'a.read', 'b.read', 'c.read'));
    expect(manifestOf(answer).scope.capabilities).toEqual(['a.read', 'b.read']);
    expect(answer.dropped).toEqual([
      {
        kind: 'capabilities',
        item: 'a.admin',
        by: 'platform',
        policy: 'base',
        rule: 'no-admin',
        message: 'Never.',
      },
      {
        kind: 'capabilities',
        item: 'c.read',
        by: 'namespace',
        policy: null,
        rule: null,
        message: 'no allow rule of team covers it',
      },
    ]);
  });

  test('strict turns a drop into a refusal', () => {
    const answer = tiers({}, { allow: [images] }).ask(
      specOf({ delegation: { requestedEgress: ['a.example'], strict: true } }),
    );
    expect(reasonsOf(answer)).toEqual(['ScopeNarrowed spec.delegation.requestedEgress']);
  });

  test.each<[string, PolicySpec, string, string | null, string[]]>([
    [
      'an allow of readOnly',
      { allow: [{ ...EVERYTHING, workspaceAccess: 'readOnly' }] },
      'readOnly',
      'repo',
      ['readWrite'],
    ],
    [
      'a deny of readWrite',
      { deny: [{ name: 'd', workspaceAccess: 'readWrite' }] },
      'readOnly',
      'repo',
      ['readWrite'],
    ],
    [
      'a deny of readOnly',
      { deny: [{ name: 'd', workspaceAccess: 'readOnly' }] },
      'none',
      'repo',
      ['readWrite'],
    ],
    [
      'a deny of the workspace',
      { deny: [{ name: 'd', workspaces: ['repo'] }] },
      'none',
      null,
      ['repo', 'readWrite'],
    ],
  ])('write access under %s', (_, policy, workspaceAccess, workspace, dropped) => {
    const answer = tiers(policy).ask(
      specOf({ delegation: { workspace: 'repo', workspaceAccess: 'readWrite' } }),
    );
    expect(manifestOf(answer).scope).toMatchObject({ workspace, workspaceAccess });
    expect(answer.dropped.map(({ item }) => item)).toEqual(dropped);
  });

  test('another spelling of a skill or host does not dodge a deny', () => {
    const { ask } = tiers({ deny: [{ name: 'd', skills: ['Shell Access'], egress: ['evil.example'] }] });
    const answer = ask(
      specOf({
        agent: { skills: ['shell_access', 'Code Review'] },
        delegation: { requestedEgress: ['EVIL.example.:443'] },
      }),
    );
    expect(manifestOf(answer).scope).toMatchObject({ skills: ['code-review'], egress: [] });
  });

  test('a model is admitted with its route, and dropped if it has none or two', () => {
    const route = { name: 'm', baseUrl: 'https://llm.example/v1' };
    const spec = specOf({ agent: { modelRef: 'm' } });
    const one = tiers({ modelRoutes: [route] });
    expect(manifestOf(one.ask(spec)).modelRoute).toEqual(route);
    expect(tiers().ask(spec).dropped).toMatchObject([{ kind: 'model', by: 'platform' }]);
    one.view.put(
      platformPolicy({ modelRoutes: [{ ...route, baseUrl: 'https://other.example/v1' }] }, 'second'),
    );
    expect(manifestOf(one.ask(spec)).scope.model).toBeNull();
  });

  test('conditions see the requester, the image, the namespace, variables and the item', () => {
    const { ask, view } = tiers({
      variables: [
        {
          name: 'trusted',
          expression: "'sre' in requester.groups && namespaceObject.metadata.labels.tier == 'prod'",
        },
      ],
      allow: [
        images,
        {
          name: 'own',
          when: "variables.trusted && image.repository == 'example/agent'",
          credentials: ['*'],
          where: "item.startsWith(requester.name + '.')",
        },
      ],
    });
    view.put({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'team1', labels: { tier: 'prod' } } });
    const spec = specOf({ delegation: { requestedCredentials: ['alice.key', 'bob.key'] } });
    expect(manifestOf(ask(spec, impersonated('alice', ['sre']))).scope.credentials).toEqual(['alice.key']);
    expect(manifestOf(ask(spec)).scope.credentials).toEqual([]);
  });

  test('the longest list of domains leaves steps for the longest list of hosts', () => {
    const egress = Array.from({ length: 512 }, (_, index) => `*.bad-${index}.example`);
    const requestedEgress = Array.from(
      { length: 256 },
      (_, index) => `www.${index % 2 ? 'bad' : 'notbad'}-${index}.example`,
    );
    const answer = tiers({}, { deny: [{ name: 'blocklist', egress }] }).ask(
      specOf({ delegation: { requestedEgress } }),
    );
    expect(manifestOf(answer).scope.egress).toEqual(
      requestedEgress.filter((host) => host.includes('not')).sort(),
    );
  });

  test('only the platform opens an internal address, and never by a wildcard', () => {
    const hosts = ['tool.team1.svc', 'db.team1.svc', '10.1.2.3', '192.168.0.1'];
    const { ask } = tiers(
      { allow: [EVERYTHING, { name: 'named', egress: ['tool.team1.svc', '10.1.0.0/16', '0.0.0.0/0'] }] },
      {
        allow: [images, { name: 'own', egress: hosts }],
        deny: [{ name: 'd', egress: ['10.1.9.0/24', 'a.example'] }],
      },
    );
    expect(manifestOf(ask(specOf({ delegation: { requestedEgress: hosts } }))).network).toEqual({
      internal: ['10.1.0.0/16', 'tool.team1.svc'],
      deniedRanges: ['10.1.9.0/24'],
    });
  });
});

describe('refusing', () => {
  const secretRef = { name: 'KEY', valueFrom: { secretKeyRef: { name: 'hidden', key: 'k' } } };
  const references: Record<string, RequestSpec> = {
    'agent.image.imagePullSecret': {
      agent: { image: { containerImage: 'nginx', imagePullSecret: 'hidden' } },
    },
    'agent.envVars.valueFrom.secretKeyRef': specOf({ agent: { envVars: [secretRef] } }),
    'agent.envVars.valueFrom.configMapKeyRef': specOf({
      agent: { envVars: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'hidden', key: 'k' } } }] },
    }),
    'task.context.configMapRefs': taskOf({
      task: { prompt: 'p', context: { configMapRefs: [{ name: 'hidden' }] } },
    }),
    'task.context.packageRefs': taskOf({ task: { prompt: 'p', context: { packageRefs: ['hidden'] } } }),
    'delegation.requestedCredentials': specOf({ delegation: { requestedCredentials: ['hidden'] } }),
    'delegation.workspace': specOf({ delegation: { workspace: 'hidden', workspaceAccess: 'readOnly' } }),
    'agent.skills': specOf({ agent: { skills: ['hidden'] } }),
    'agent.modelRef': specOf({ agent: { modelRef: 'hidden' } }),
  };
  const notObjects = ['parent.agentRef', 'parent.sessionRef', 'agent.source.gitRef'];

  test('every field of the schema that refers to an object is judged', () => {
    const fieldsOf = (schema: unknown, path: string[]): string[] => {
      if (!isRecord(schema)) return [];
      if (/Refs?$|secret|credential|volume|claim|skills|workspace$|envFrom/i.test(path.at(-1) ?? ''))
        return [path.join('.')];
      const properties = Object.entries(isRecord(schema.properties) ? schema.properties : {});
      return [
        ...fieldsOf(schema.items, path),
        ...properties.flatMap(([name, each]) => fieldsOf(each, [...path, name])),
      ];
    };
    const found = fieldsOf(z.toJSONSchema(RequestSpec, { unrepresentable: 'any' }), []);
    expect(found.sort()).toEqual([...Object.keys(references), ...notObjects].sort());

    for (const [field, spec] of Object.entries(references)) {
      const answer = tiers({ allow: [images] }).ask(spec);
      expect(answer.allowed && JSON.stringify(answer.manifest).includes('hidden'), field).toBe(false);
    }
  });

  test('a Secret in envVars is an admitted credential, and asking for it twice does not make it optional', () => {
    const spec = specOf({
      agent: { envVars: [secretRef] },
      delegation: { requestedCredentials: ['hidden'] },
    });
    expect(manifestOf(tiers().ask(spec)).scope.credentials).toEqual(['hidden']);
    expect(reasonsOf(tiers({ allow: [images] }).ask(spec))).toEqual([
      'ReferenceNotAllowed spec.agent.envVars[0].valueFrom.secretKeyRef',
    ]);
  });

  test('lists every cause at once', () => {
    const { ask } = tiers({
      allow: [],
      require: [{ name: 'r', expression: 'false' }],
      limits: { memory: '1Gi' },
    });
    const spec = specOf({
      mode: 'subagent',
      agent: { protocol: 'exec', command: ['sh'], resources: { limits: { memory: '1025Mi' } } },
      materialization: { outboundRoutes: [{ host: 'a', target_audience: 'b' }] },
    });
    expect(reasonsOf(ask(spec))).toEqual([
      'UnsupportedProtocol spec.agent.protocol',
      'InvalidRequest spec.task',
      'RequirementFailed spec',
      'ImageNotAllowed spec.agent.image.containerImage',
      'ReferenceNotAllowed spec.materialization.outboundRoutes',
      'FeatureNotAllowed spec.agent.command',
      'LimitExceeded spec.agent.resources.limits.memory',
    ]);
  });

  test('the table of workloads and protocols holds', () => {
    const cells = (['deployment', 'job', 'sandbox'] as const).map((workloadType) =>
      ([undefined, 'a2a', 'acp', 'exec'] as const).map((protocol) => {
        const answer = tiers().ask(specOf({ agent: { workloadType, ...(protocol && { protocol }) } }));
        return answer.allowed ? answer.manifest.protocol : answer.refusals[0]?.reason;
      }),
    );
    expect(cells).toEqual([
      ['a2a', 'a2a', 'acp', 'UnsupportedProtocol'],
      ['exec', 'a2a', 'UnsupportedProtocol', 'exec'],
      ['a2a', 'a2a', 'acp', 'exec'],
    ]);
  });

  test.each<[string, unknown, RegExp]>([
    [
      'a number that would be rounded',
      taskOf({ task: { prompt: 'Go.', context: { inline: { id: 2 ** 60 } } } }),
      /inline.id: .*put it in quotes/,
    ],
    [
      'text that grows when it is stored',
      taskOf({ task: { prompt: '<'.repeat(100_000) } }),
      /more than 512 KiB in Kubernetes/,
    ],
    [
      'a fraction',
      specOf({ agent: { resources: { limits: { cpu: 0.5 } } } }),
      /cpu: .*in quotes if it is a fraction/,
    ],
    ['a pattern for a skill', specOf({ agent: { skills: ['security-*'] } }), /only policies hold patterns/],
    ['a skill that no ConfigMap can have', specOf({ agent: { skills: ['技能'] } }), /must hold a letter/],
    ['no spec', undefined, /^spec: is required/],
    ['a spec that is text', 'x', /^spec: expected object/],
    [
      'a misspelt field',
      specOf({ delegation: { stric: true } as object }),
      /^spec.delegation.stric: unknown field "stric", did you mean "strict"/,
    ],
    ['a pattern', capabilities('github.*'), /requestedCapabilities\[0\]: must be printable ASCII without/],
    ['a capability with a space', capabilities('a b'), /requestedCapabilities\[0\]/],
    [
      'a URL for a host',
      specOf({ delegation: { requestedEgress: ['https://a.example'] } }),
      /requestedEgress\[0\]: must be one host/,
    ],
    ['too long a list', capabilities(...Array.from({ length: 257 }, (_, n) => `c${n}`)), /<=256/],
    ['too many values', capabilities(...Array<string>(30_000).fill('')), /more than 20000 values/],
    ['too much text', taskOf({ task: { prompt: 'é'.repeat(200_000) } }), /more than 384 KiB/],
    [
      'too deep a context',
      taskOf({
        task: {
          prompt: 'p',
          context: {
            inline: JSON.parse(`${'{"a":'.repeat(50)}1${'}'.repeat(50)}`) as Record<string, unknown>,
          },
        },
      }),
      /nested more than 40/,
    ],
    ['half a character', taskOf({ task: { prompt: '\ud83d' } }), /not valid Unicode/],
  ])('%s is invalid', (_, spec, message) => {
    const { refusals } = tiers().ask(spec);
    expect(refusals.map(({ reason }) => reason)).toEqual(['InvalidRequest']);
    expect(refusals.map((each) => `${each.field}: ${each.message}`)[0]).toMatch(message);
  });
});

describe('tiers', () => {
  const optional = platformPolicy({ ...open, namespacePolicy: 'optional' });

  test.each([
    ['no platform policy', [namespacePolicy(open)], ['NoPlatformPolicy']],
    ['no namespace policy', [platformPolicy(open)], ['NoNamespacePolicy']],
    [
      "only another namespace's policy",
      [platformPolicy(open), namespacePolicy(open, 'team', 'team2')],
      ['NoNamespacePolicy'],
    ],
    [
      'only an audited platform policy',
      [platformPolicy({ ...open, enforcement: 'audit' }), namespacePolicy(open)],
      ['NoPlatformPolicy'],
    ],
    ['an optional namespace tier', [optional], []],
    [
      'an optional tier that another policy requires',
      [optional, platformPolicy({ namespacePolicy: 'required' }, 'other')],
      ['NoNamespacePolicy'],
    ],
    [
      'an optional tier whose policy does not match',
      [optional, namespacePolicy({ ...open, match: 'false' })],
      ['NoNamespacePolicy'],
    ],
    [
      "a namespace policy with the platform's fields",
      [optional, namespacePolicy({ ...open, workflows: ['a/b'] })],
      ['PolicyError'],
    ],
  ])('with %s', (_, objects, reasons) => {
    expect(
      world(...objects)
        .ask(specOf())
        .refusals.map(({ reason }) => reason),
    ).toEqual(reasons);
  });

  test('the lowest limit refuses a stated value, and caps one left unstated', () => {
    const { ask } = tiers(
      { limits: { timeoutSeconds: 600, cpu: '50m', storage: '500Mi' } },
      { limits: { timeoutSeconds: 60, maxConcurrent: 3 } },
    );
    expect(
      manifestOf(
        ask(
          taskOf({
            materialization: { persistentStorage: { enabled: true } },
            agent: { resources: { requests: { memory: '2Gi' } } },
          }),
        ),
      ),
    ).toMatchObject({
      requests: { cpu: '50m', memory: '2Gi' },
      limits: {
        timeoutSeconds: 60,
        cpu: '50m',
        memory: '2Gi',
        storage: '500Mi',
        maxConcurrent: 3,
        resultSizeLimitBytes: 65_536,
      },
    });
    expect(ask(taskOf({ execution: { timeoutSeconds: 61 } })).refusals[0]?.message).toContain(
      'limit of 60 set by namespace policy team',
    );
  });

  test('a condition sees the limit that a stated request raises', () => {
    const expression =
      "quantity(string(object.spec.agent.resources.limits.memory)).isLessThan(quantity('2Gi'))";
    const { ask } = tiers({ require: [{ name: 'small', expression }] });
    const needing = (memory: string) => ask(specOf({ agent: { resources: { requests: { memory } } } }));
    expect(manifestOf(needing('1500Mi')).limits.memory).toBe('1500Mi');
    expect(reasonsOf(needing('64Gi'))).toEqual(['RequirementFailed spec']);
  });

  test('every approval rule that covers something admitted must be met', () => {
    const writes = { capabilities: ['*.write'] };
    const { ask } = tiers(
      {
        approvals: [{ name: 'two', ...writes, count: 2, approverGroups: ['security'] }],
        deny: [{ name: 'd', capabilities: ['db.*'] }],
      },
      { approvals: [{ name: 'one', ...writes }] },
    );
    expect(ask(capabilities('git.write'))).toMatchObject({
      approvals: [
        { rule: 'platform/base/approvals/two', count: 2, approverGroups: ['security'] },
        { rule: 'namespace/team/approvals/one', count: 1, approverGroups: [] },
      ],
    });
    expect(ask(capabilities('db.write'))).toMatchObject({ approvals: [] });
  });
});

describe('errors never widen', () => {
  const failing = "object.metadata.labels.missing == 'x'";
  const all = { name: 'r', capabilities: ['*'] };

  test.each<[string, PolicySpec]>([
    ['match', { match: failing }],
    ['deny[0].when', { deny: [{ ...all, when: failing }] }],
    ['deny[0].where', { deny: [{ ...all, where: failing }] }],
    ['approvals[0].when', { approvals: [{ ...all, when: failing }] }],
    ['approvals[0].where', { approvals: [{ ...all, where: failing }] }],
    [
      'require[0].expression',
      {
        variables: [{ name: 'v', expression: failing }],
        require: [{ name: 'r', expression: 'variables.v' }],
      },
    ],
    ['allow[0].when', { allow: [{ ...all, when: 'nonsense(' }] }],
  ])('a failing %s refuses', (field, policy) => {
    expect(tiers({}, policy).ask(capabilities('a')).refusals).toEqual([
      {
        reason: 'PolicyError',
        field: 'spec',
        message: expect.stringContaining(`namespace policy team, spec.${field}: `),
      },
    ]);
  });

  test('a failing allow condition allows nothing, and is reported', () => {
    const answer = tiers({}, { allow: [images, { ...all, when: failing }] }).ask(capabilities('a'));
    expect(manifestOf(answer).scope.capabilities).toEqual([]);
    expect(answer.warnings).toEqual([
      expect.stringMatching(/spec.allow\[1\].when: .*the rule allows nothing/),
    ]);
  });

  test('spending the budget on allow rules does not get an item past a deny', () => {
    const wildcards = Array.from({ length: 512 }, (_, n) => `x${n}*`);
    const { ask } = tiers(
      {},
      {
        allow: [EVERYTHING, { name: 'wide', capabilities: wildcards }],
        deny: [{ name: 'last', capabilities: ['c255'] }],
      },
    );
    const answer = ask(capabilities(...Array.from({ length: 256 }, (_, n) => `c${n}`)));
    expect(answer.refusals[0]).toMatchObject({
      reason: 'PolicyError',
      message: expect.stringContaining('ran out of steps'),
    });
  });
});

describe('a policy in audit mode', () => {
  const spec = capabilities('a', 'b');

  test('changes nothing, and reports what enforcing it would', () => {
    const { ask, view } = tiers();
    const before = manifestOf(ask(spec));
    view.put(
      platformPolicy(
        { enforcement: 'audit', deny: [{ name: 'no-b', capabilities: ['b'] }], limits: { cpu: '100m' } },
        'trial',
      ),
    );
    view.put(namespacePolicy({ enforcement: 'audit', match: 'nonsense(' }, 'broken'));
    expect(manifestOf(ask(spec))).toEqual(before);
    expect(ask(spec).audit).toEqual([
      'audit: platform policy trial would drop capabilities b (platform policy trial, rule no-b): denied by this rule',
      'audit: platform policy trial would set cpu to 100m',
      expect.stringContaining('audit: namespace policy broken would refuse: PolicyError'),
    ]);
  });

  test('with replaces stands in for the named policy', () => {
    const { ask, view } = tiers({}, { allow: [images, { name: 'a', capabilities: ['a'] }] });
    view.put(
      namespacePolicy(
        { enforcement: 'audit', replaces: 'team', allow: [images, { name: 'b', capabilities: ['b'] }] },
        'next',
      ),
    );
    expect(ask(spec).audit).toEqual([
      expect.stringContaining('would drop capabilities a'),
      expect.stringContaining('would admit capabilities b'),
    ]);
  });
});

test('a field without effect gets a warning, and a variable that Remit sets is left out', () => {
  const answer = tiers().ask(
    specOf({
      task: { prompt: 'p' },
      agent: {
        envVars: [
          { name: 'HTTPS_PROXY', value: '' },
          { name: 'OWN', value: '1' },
        ],
      },
    }),
  );
  expect(answer.warnings).toEqual([
    expect.stringContaining('spec.task has no effect'),
    'spec.agent.envVars[0] has no effect: Remit sets HTTPS_PROXY',
  ]);
  expect(manifestOf(answer)).toMatchObject({ task: undefined, env: [{ name: 'OWN', value: '1' }] });
});
