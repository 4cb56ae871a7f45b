import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { census } from '../../../src/analysis/audit/census.ts';
import { matching, type Filters, type Holder } from '../../../src/analysis/audit/holder.ts';
import { PolicyCheck } from '../../../src/analysis/audit/policy-check.ts';
import { withStandIns } from '../../../src/analysis/audit/stand-ins.ts';
import { digest } from '../../../src/api/digest.ts';
import type { Manifest } from '../../../src/api/manifest.ts';
import { ANNOTATION, STAMPED } from '../../../src/api/names.ts';
import { valueAt } from '../../../src/api/parse.ts';
import type { PolicySpec } from '../../../src/api/policy.ts';
import type { StoredRequest } from '../../../src/api/request.ts';
import type { KubeObject } from '../../../src/api/resources.ts';
import type { Admitted } from '../../../src/api/status.ts';
import { signApproval } from '../../../src/signing/approval.ts';
import { asJson, stampingWorld } from '../../support/stamped.ts';
import { EVERYTHING, namespacePolicy, NOW, platformPolicy, specOf, taskOf } from '../../support/world.ts';

const spawns = [{ name: 'any', parents: ['dyn-*'], maxDepth: 3, approval: { count: 0 } }];
const PLATFORM: PolicySpec = {
  allow: [EVERYTHING],
  deny: [{ name: 'metadata', egress: ['169.254.0.0/16'] }],
  approvals: [{ name: 'writes', capabilities: ['*.write'] }],
  modelRoutes: [
    { name: 'coder', baseUrl: 'https://llm.example.com/v1', apiKeySecret: { name: 'llm', key: 'key' } },
  ],
  spawns,
};
const POLICIES = [platformPolicy(PLATFORM), namespacePolicy({ allow: [EVERYTHING], spawns })];

const { signer, start } = await stampingWorld(...POLICIES);
const delegation = { requestedCapabilities: ['web.search'], requestedEgress: ['api.github.com'] };
const lead = start(
  'lead',
  specOf({ agent: { modelRef: 'coder' }, delegation: { ...delegation, requestedCredentials: ['token'] } }),
);
const child = start('child', taskOf({ delegation }), lead.user);
const grandchild = start('grandchild', taskOf({ delegation }), child.user);
const FAMILY = [grandchild.request, child.request, lead.request];

async function audit(requests: StoredRequest[], policies?: KubeObject[], preview = false): Promise<Holder[]> {
  const holders = [];
  const check = policies && new PolicyCheck(policies, { preview, now: NOW });
  for await (const batch of census(requests, signer, check)) holders.push(...batch);
  return holders;
}

const findingsOf = (holders: Holder[]) =>
  holders.flatMap(({ name, findings }) =>
    findings.map(({ reason, message }) => `${name} ${reason}: ${message}`),
  );

function edited(change: (request: StoredRequest, admitted: Admitted) => unknown, from = lead.request) {
  const request = asJson(from);
  change(request, request.status?.admitted as Admitted);
  return request;
}

/** An edit by someone who keeps the rest of the status consistent with it. */
const withManifest = (change: (manifest: Manifest) => unknown) =>
  edited((_, admitted) => {
    change(admitted.manifest);
    admitted.admittedCapabilities = admitted.manifest.scope.capabilities;
    admitted.admittedCredentials = admitted.manifest.scope.credentials;
    admitted.decisionDigest = digest(admitted.manifest);
  });

test("sound requests have no findings, and hold their model's key and host too", async () => {
  const holders = await audit(FAMILY, POLICIES);
  expect(findingsOf(holders)).toEqual([]);
  expect(holders).toMatchObject([
    {
      name: 'lead',
      requester: 'user:alice',
      secrets: ['llm', 'token'],
      hosts: ['api.github.com', 'llm.example.com'],
    },
    { name: 'child', requester: `agent:team1/${lead.name}`, root: 'user:alice', secrets: [] },
    { name: 'grandchild' },
  ]);
});

test("an agent's descendants are found by its name, or its request's", async () => {
  const holders = await audit(FAMILY);
  for (const name of [lead.name, 'lead'])
    expect(holders.filter(matching({ requester: [name] }))).toMatchObject([
      { name: 'child' },
      { name: 'grandchild' },
    ]);
});

describe('stamps', () => {
  const annotate = (key: string, value?: string) =>
    edited(
      ({ metadata }) => (metadata.annotations = asJson({ ...metadata.annotations, [key]: value as string })),
    );
  const signed = lead.request.metadata.annotations[STAMPED.stamp]?.split('.').slice(0, 2).join('.');
  const otherSignature = child.request.metadata.annotations[STAMPED.stamp]?.split('.')[2];

  test.for<[string, StoredRequest, string]>([
    ['none', annotate(STAMPED.stamp), 'MissingStamp'],
    ['nonsense', annotate(STAMPED.stamp, 'x'), 'InvalidStamp'],
    ['the wrong signature', annotate(STAMPED.stamp, `${signed}.${otherSignature}`), 'InvalidStamp'],
    ["another request's", edited(({ metadata }) => (metadata.name = 'copy')), 'InvalidStamp'],
    ['an altered requester', annotate(STAMPED.requester, 'user:bob'), 'InvalidStamp'],
    ['an altered spec', edited(({ spec }) => (spec.mode = 'subagent')), 'InvalidStamp'],
    ['no spec', edited((request) => Reflect.deleteProperty(request, 'spec')), 'InvalidStamp'],
    [
      'a later creation',
      edited(({ metadata }) => (metadata.creationTimestamp = '2027-02-01T00:00:00Z')),
      'InvalidStamp',
    ],
  ])('a request with %s is a finding, and still shows what it holds', async ([, request, reason]) => {
    expect(await audit([request], POLICIES)).toMatchObject([
      { findings: [{ reason }], secrets: ['llm', 'token'] },
    ]);
  });

  test("a stamp under somebody else's key is a finding", async () => {
    const { request } = (await stampingWorld(...POLICIES)).start('lead', specOf());
    expect(await audit([request])).toMatchObject([{ findings: [{ reason: 'UnknownKey' }] }]);
  });
});

describe('status.admitted', () => {
  test.for<[string, (manifest: Manifest) => unknown]>([
    ['capabilities github.admin', ({ scope }) => scope.capabilities.push('github.admin')],
    ['credentials prod', ({ scope }) => scope.credentials.push('prod')],
    ['images docker.io/library/nginx', (manifest) => (manifest.image = 'nginx')],
    ['features route', ({ features }) => features.push('route')],
    ['configMaps other', ({ configMaps }) => configMaps.push('other')],
    ['imagePullSecrets pull', (manifest) => (manifest.imagePullSecret = 'pull')],
    [
      'another env',
      ({ env }) => env.push({ name: 'KEY', valueFrom: { secretKeyRef: { name: 'prod', key: 'k' } } }),
    ],
    ['another command', (manifest) => (manifest.command = ['sh'])],
    ['another sharedServiceAccount', (manifest) => (manifest.sharedServiceAccount = 'admin')],
    [
      'another modelRoute',
      ({ modelRoute }) => Object.assign(modelRoute?.apiKeySecret ?? {}, { name: 'prod' }),
    ],
    [
      'another modelRoute',
      ({ modelRoute }) => Object.assign(modelRoute ?? {}, { baseUrl: 'https://a.example' }),
    ],
    ['another authBridge', (manifest) => (manifest.authBridge = { spireEnabled: false, outboundRoutes: [] })],
    ['another createRoute', (manifest) => (manifest.createRoute = true)],
    [
      'another task',
      (manifest) => (manifest.task = { hash: '', configMaps: ['x'], retries: 5, sensitive: false }),
    ],
    ['another requester', (manifest) => (manifest.requester = 'user:bob')],
    ['another requests', ({ requests }) => (requests.cpu = '64')],
    ['another limits', ({ limits }) => (limits.storage = '1Ti')],
    ['a higher limit on memory', ({ limits }) => (limits.memory = '2Gi')],
    ['access to 10.0.0.0/8', ({ network }) => network.internal.push('10.0.0.0/8')],
    ['access to 169.254.0.0/16', ({ network }) => network.deniedRanges.pop()],
  ])('with %s is beyond its stamp', async ([what, change]) => {
    expect(findingsOf(await audit([withManifest(change)]))).toEqual([
      expect.stringContaining(`lead BeyondStamp: status.admitted has ${what}`),
    ]);
  });

  test('may have had its times spelt anew by a YAML library', async () => {
    const respelt = edited(({ metadata }, admitted) => {
      admitted.at = metadata.creationTimestamp = '2027-01-05 13:00:00+01:00';
    });
    expect(findingsOf(await audit([respelt], POLICIES))).toEqual([]);
  });

  test('may hold less than its stamp', async () => {
    const narrowed = withManifest(({ scope, limits }) => {
      scope.capabilities = [];
      limits.memory = '512Mi';
    });
    expect(findingsOf(await audit([narrowed], POLICIES))).toEqual([]);
  });

  test.for<[string, (admitted: Admitted) => unknown]>([
    ['lineage', ({ lineage }) => lineage.root.groups.push('admins')],
    ['effectiveRequester', (admitted) => (admitted.effectiveRequester = 'user:bob')],
    ['admittedCredentials', (admitted) => (admitted.admittedCredentials = [])],
  ])('with another %s is a finding', async ([field, change]) => {
    expect(findingsOf(await audit([edited((_, admitted) => change(admitted))]))).toEqual([
      expect.stringContaining(`BeyondStamp: status.admitted.${field} does not agree`),
    ]);
  });

  test('cannot be left out to hide a running agent', async () => {
    const hidden = edited(({ status }) => delete status?.admitted);
    expect(await audit([hidden])).toMatchObject([
      { secrets: ['token'], findings: [{ reason: 'BeyondStamp' }] },
    ]);
  });

  test('can be damaged anywhere without stopping the audit', async () => {
    const pathsOf = (value: unknown, path: string[]): string[][] => [
      path,
      ...Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, part]) =>
        pathsOf(part, [...path, key]),
      ),
    ];
    const paths = fc.constantFrom(...pathsOf(lead.request.status, ['status']));
    const junk = fc.constantFrom<unknown>(undefined, null, 7, 'x', [null], {});
    await fc.assert(
      fc.property(paths, junk, async (path, value) => {
        const damaged = edited((request) =>
          Reflect.set(valueAt(request, path.slice(0, -1)) as object, path.at(-1) ?? '', value),
        );
        expect(await audit([asJson(damaged), child.request], POLICIES, true)).toHaveLength(2);
      }),
      { seed: 7, numRuns: 150 },
    );
  });
});

test('an agent that runs without its signed approvals is a finding, and a copied record is no approval', async () => {
  const { request, admitted } = start(
    'writer',
    specOf({ delegation: { requestedCapabilities: ['db.write'] } }),
  );
  const approvedFor = (uid: string) => {
    const facts = { v: 1, iat: NOW / 1000, verdict: 'approve', approver: 'bob' } as const;
    const record = signApproval(signer, {
      ...facts,
      groups: [],
      uid,
      decision: admitted.decisionDigest,
    });
    return edited(
      ({ metadata }) => Object.assign(metadata.annotations ?? {}, { [ANNOTATION.approvals]: record }),
      request,
    );
  };
  const waived = edited((_, status) => (status.approvals = []), request);
  expect(
    await audit([request, approvedFor('other'), approvedFor(request.metadata.uid), waived]),
  ).toMatchObject([
    { approvers: [], findings: [{ reason: 'Unapproved' }] },
    { approvers: [], findings: [{ reason: 'Unapproved' }] },
    { approvers: ['bob'], findings: [] },
    { findings: [{ reason: 'BeyondStamp' }] },
  ]);
});

describe('against policy', () => {
  const tightened = (spec: PolicySpec) => withStandIns(POLICIES, [platformPolicy({ ...PLATFORM, ...spec })]);
  const leadOnly = tightened({ deny: [{ name: 'no', when: 'parent == null', capabilities: ['web.*'] }] });

  test('descendants lose what their ancestor loses, even where policy would let them keep it', async () => {
    expect(findingsOf(await audit(FAMILY, leadOnly, true))).toEqual([
      'lead WouldLose: capabilities web.search (platform policy base, rule no): denied by this rule',
      'child WouldLose: capabilities web.search (parent): the parent does not hold it',
      'grandchild WouldLose: capabilities web.search (parent): the parent does not hold it',
    ]);
  });

  test('losing a credential would stop the agent and everything below it', async () => {
    expect(
      findingsOf(await audit(FAMILY, tightened({ deny: [{ name: 'no', credentials: ['token'] }] }), true)),
    ).toEqual([
      expect.stringContaining('lead WouldLose: credentials token'),
      'lead WouldStop: credentials token cannot be taken out of a pod',
      'child WouldStop: its ancestor lead would be stopped',
      'grandchild WouldStop: its ancestor lead would be stopped',
    ]);
  });

  test('a new requirement takes nothing away, and a preview says that it would refuse the like', async () => {
    const strict = tightened({ require: [{ name: 'pinned', expression: "image.digest != ''" }] });
    expect(findingsOf(await audit([lead.request], strict))).toEqual([]);
    expect(findingsOf(await audit([lead.request], strict, true))).toEqual([
      expect.stringMatching(/^lead WouldRefuse: .*RequirementFailed.*pinned/),
    ]);
  });

  test('scope beyond policy is a finding before the status is written, and none once the request has ended', async () => {
    const fresh = edited((request) => delete request.status);
    const ended = edited(({ status }) => Object.assign(status ?? {}, { phase: 'Completed' }));
    expect(findingsOf(await audit([fresh], POLICIES))).toEqual([]);
    expect(findingsOf(await audit([fresh], leadOnly))).toEqual([
      expect.stringContaining('BeyondPolicy: capabilities web.search'),
    ]);
    expect(findingsOf(await audit([ended], leadOnly))).toEqual([]);
  });

  test('a revoked capability is out of reach at once, and a revoked Secret is not', async () => {
    const policies = tightened({ deny: [{ name: 'no', capabilities: ['*'], credentials: ['*'] }] });
    const [before] = await audit([lead.request], policies);
    const [after] = await audit(
      [edited(({ status }) => Object.assign(status ?? {}, { revoked: before?.lost }))],
      policies,
    );
    expect(before?.holds.capabilities).toEqual(['web.search']);
    expect(after).toMatchObject({ holds: { capabilities: [] }, secrets: ['llm', 'token'] });
    expect(after?.findings).toHaveLength(2);
  });

  test('a missing policy is a finding, never a clean result', async () => {
    expect(findingsOf(await audit([lead.request], POLICIES.slice(0, 1)))).toEqual([
      expect.stringContaining('PolicyUnavailable: NoNamespacePolicy'),
    ]);
  });

  test("a Namespace's labels are never guessed, nor hidden by a draft's bare Namespace", async () => {
    const policies = tightened({
      deny: [{ name: 'prod', when: "'prod' in namespaceObject.metadata.labels", capabilities: ['*'] }],
    });
    const namespace = (labels = {}) => ({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: 'team1', labels },
    });
    const labelled = withStandIns([...policies, namespace({ prod: 'yes' })], [namespace()]);
    expect(findingsOf(await audit([lead.request], policies))).toEqual([
      expect.stringContaining('reads the Namespace team1'),
    ]);
    expect(findingsOf(await audit([lead.request], labelled))).toEqual([
      expect.stringContaining('BeyondPolicy'),
    ]);
  });

  test('the order of the requests never changes the answer', async () => {
    const expected = await audit(FAMILY, leadOnly, true);
    await fc.assert(
      fc.property(fc.shuffledSubarray(FAMILY, { minLength: 3 }), async (requests) => {
        expect(await audit(requests, leadOnly, true)).toEqual(expected);
      }),
      { seed: 7, numRuns: 15 },
    );
  });
});

test.for<[Filters, string[]]>([
  [{ requester: ['alice'] }, ['lead', 'child', 'grandchild']],
  [{ requester: ['user:ali'] }, []],
  [{ requester: [child.name] }, ['grandchild']],
  [{ credential: ['llm'] }, ['lead']],
  [{ host: ['LLM.example.com.'] }, ['lead']],
  [{ host: ['*.github.com'], name: ['*child'] }, ['child', 'grandchild']],
  [{ host: ['api.github.com:22'] }, []],
  [{ capability: ['nothing', 'web.*'], credential: ['token'] }, ['lead']],
])('the filters %j select %j', async ([filters, names]) => {
  expect((await audit(FAMILY)).filter(matching(filters)).map(({ name }) => name)).toEqual(names);
});
