import { request as httpRequest } from 'node:http';
import { createRequire } from 'node:module';
import { Client as V1Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport as V1Transport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { exportJWK, generateKeyPair, type JWTPayload, SignJWT } from 'jose';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { LABEL } from '../../src/api/names.ts';
import { valueAt } from '../../src/api/parse.ts';
import type { StoredRequest } from '../../src/api/request.ts';
import {
  configMaps,
  jobs,
  type KubeObject,
  namespaces,
  pods,
  projects,
  requests,
} from '../../src/api/resources.ts';
import { until } from '../../src/dev/until.ts';
import { agentsIn, BACKGROUND, IMAGE } from '../support/agents-at-gateway.ts';
import { startCluster } from '../support/cluster.ts';
import { examplesIn } from '../support/docs.ts';
import { serveHttp } from '../support/loopback.ts';
import { type Parent, parentAt } from '../support/mcp.ts';
import { run } from '../support/run.ts';
import { eventually } from '../support/tenant.ts';

const realmKeys = await generateKeyPair('RS256');
const realm = await serveHttp((request, response) => {
  void exportJWK(realmKeys.publicKey).then((key) => {
    const discovery = { issuer: realm.url, jwks_uri: `${realm.url}/certs` };
    response.end(JSON.stringify(request.url === '/certs' ? { keys: [key] } : discovery));
  });
});

const cluster = await startCluster({ flags: { gateway: [`--oidc-issuer=${realm.url}`] } });
afterAll(cluster.stop);
const { admin, gatewayUrl } = cluster;
const { team, read, started, launch, complete, cancel } = agentsIn(cluster);

const WAITING = { ...BACKGROUND, execution: { mode: 'wait' } };

const post = (token: string, body: unknown = { jsonrpc: '2.0', id: 1, method: 'ping' }, headers = {}) =>
  fetch(`${gatewayUrl}/mcp`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${token}`,
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      ...headers,
    },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });

const statusOf = async (...args: Parameters<typeof post>) => (await post(...args)).status;

/** The schema of one argument of spawn_subagent, as this parent is shown it. */
async function argument({ client }: Parent, ...path: string[]): Promise<unknown> {
  const [spawn] = (await client.listTools()).tools;
  return valueAt(
    spawn?.inputSchema,
    path.flatMap((step) => ['properties', step]),
  );
}

/** Starts a waiting spawn, and gives the handle as soon as a progress notification names it. */
function spawnAndWait(parent: Parent, input: object = {}, signal?: AbortSignal) {
  return new Promise<{ name: string; answer: ReturnType<Parent['spawn']> }>((resolve, reject) => {
    const onprogress = ({ message = '' }: { message?: string }) =>
      resolve({ name: message.replace(/ .*/, ''), answer });
    const answer = parent.spawn({ ...WAITING, ...input }, { onprogress, signal });
    answer.then((early) => reject(new Error(early.message)), reject);
  });
}

describe.concurrent('spawning', () => {
  test('an input with every kind of scope makes a request whose parent is the caller, and says what was dropped', async () => {
    const holds = { capabilities: ['github.*'], credentials: ['*'], egress: ['*'], skills: ['*'] };
    const { namespace, planner } = await team({
      spawn: { holds, pool: { ...holds, capabilities: ['github.pr.read'] } },
    });
    const answer = await planner.spawn({
      task: { prompt: 'Review PR #42 for security issues.', context: {} },
      agent: {
        workloadType: 'job',
        deploymentMethod: 'image',
        image: 'ghcr.io/example/security-reviewer:latest',
        protocol: 'a2a',
        modelRef: 'default-coding-model',
        skills: ['security-review'],
      },
      delegation: {
        requestedCapabilities: ['github.pr.read', 'github.contents.read'],
        requestedCredentials: ['github-readonly-token'],
        requestedEgress: ['api.github.com'],
        workspaceAccess: 'readOnly',
      },
      execution: { mode: 'wait', timeoutSeconds: 900, resultSizeLimitBytes: 65536 },
      waitSeconds: 0,
    });

    expect(answer).toMatchObject({ isError: false, phase: 'Pending', result: null, artifactRef: null });
    expect(answer.admitted).toMatchObject({ capabilities: ['github.pr.read'], egress: ['api.github.com'] });
    expect(answer.dropped).toContainEqual(
      expect.objectContaining({ item: 'github.contents.read', by: 'parent', rule: 'work' }),
    );
    expect(await read(namespace, answer.requestName)).toMatchObject({
      metadata: { generateName: 'subagent-' },
      spec: {
        mode: 'subagent',
        requester: { type: 'agent', subject: `system:serviceaccount:${namespace}:planner` },
        parent: { agentRef: { name: 'planner' } },
        cleanup: { ttlSecondsAfterFinished: 86_400 },
      },
    });
  });

  test('a refusal lists every cause by argument', async () => {
    const { planner } = await team();
    expect(
      await planner.spawn({ ...BACKGROUND, agent: { image: 'evil.test/x:1', protocol: 'exec' } }),
    ).toMatchObject({
      isError: true,
      final: false,
      refusals: [
        { reason: 'UnsupportedProtocol', field: 'agent.protocol' },
        { reason: 'ImageNotAllowed', field: 'agent.image' },
      ],
    });
    expect((await planner.spawn({ ...BACKGROUND, delegaton: {} })).refusals).toEqual([
      { reason: 'InvalidRequest', field: 'delegaton', message: expect.stringContaining('"delegation"') },
    ]);
  });

  test('an agent that no rule names is refused for good', async () => {
    const { namespace } = await team();
    const stranger = await parentAt(gatewayUrl, await cluster.token(namespace, 'stranger'));
    expect(await stranger.spawn(BACKGROUND)).toMatchObject({
      final: true,
      refusals: [{ reason: 'SpawnNotAllowed' }],
    });
  });

  test('each caller is shown its own pool', async ({ expect }) => {
    const pool = { capabilities: ['web.search', 'text.summarize'], egress: ['*.example.com'] };
    const { namespace, planner } = await team({ spawn: { pool } });
    await expect
      .poll(() => argument(planner, 'delegation'))
      .toMatchObject({
        properties: {
          requestedCapabilities: { items: { enum: ['text.summarize', 'web.search'] } },
          requestedEgress: { description: expect.stringContaining('*.example.com') },
          requestedCredentials: { maxItems: 0 },
        },
      });

    const agent = await launch(namespace, {
      delegation: { requestedCapabilities: ['web.search', 'billing.refund'] },
    });
    expect(
      await argument(await parentAt(gatewayUrl, agent.token), 'delegation', 'requestedCapabilities'),
    ).toMatchObject({
      items: { enum: ['web.search'] },
    });
  });

  test('a child that needs approval says so, and how many are missing', async ({ expect }) => {
    const { namespace, planner } = await team({ spawn: { approval: { count: 2 } } });
    const { requestName, pendingApprovals, message } = await planner.spawn(BACKGROUND);
    expect(pendingApprovals).toMatchObject([{ missing: 2 }]);
    expect(message).toContain('approved');

    await cluster.grantApproval(namespace, 'carol');
    await expect.poll(async () => (await planner.status({ requestName })).phase).toBe('Admitted');
    const verdict = { metadata: { annotations: { 'rossoctl.io/verdict': 'approve' } } };
    await cluster.as('carol').patch(requests, { namespace, name: requestName }, verdict);
    expect((await planner.status({ requestName })).pendingApprovals).toMatchObject([{ missing: 1 }]);
  });

  test('a repeated key gives the first child, even at the cap, and belongs to one parent and session', async ({
    expect,
  }) => {
    const { namespace, token, planner } = await team({ spawn: { maxCreationsPerSession: 1 } });
    const input = { ...BACKGROUND, idempotencyKey: 'review-42' };
    const answers = await Promise.all([1, 2, 3, 4].map(() => planner.spawn(input)));
    const [requestName = '', ...others] = new Set(answers.map((answer) => answer.requestName));
    expect([answers.filter(({ isError }) => isError), others]).toEqual([[], []]);

    await started(namespace, requestName);
    await expect.poll(async () => (await planner.spawn(BACKGROUND)).final).toBe(true);
    expect(await planner.spawn({ ...input, ...WAITING, waitSeconds: 0 })).toMatchObject({
      isError: false,
      requestName,
    });
    expect((await planner.spawn({ ...input, task: { prompt: 'Other work.' } })).refusals).toMatchObject([
      { field: 'idempotencyKey' },
    ]);

    const rival = await parentAt(gatewayUrl, await cluster.token(namespace, 'rival'));
    const otherSession = await parentAt(gatewayUrl, token, { headers: { 'x-session-id': 'second' } });
    for (const other of [rival, otherSession]) {
      expect(await other.spawn(input)).toMatchObject({
        isError: false,
        requestName: expect.not.stringMatching(requestName),
      });
    }
  });

  test('twenty simultaneous spawns through two gateways make three workloads, and deleting them resets nothing', async ({
    expect,
  }) => {
    const second = await cluster.replica('gateway');
    const [{ namespace, token, planner }] = await Promise.all([team(), second.start()]);
    const twin = await parentAt(second.url, token);
    const answers = await Promise.all(
      Array.from({ length: 20 }, (_, index) => (index % 2 ? planner : twin).spawn(BACKGROUND)),
    );
    await second.stop();

    const all = await until('every request to start or fail', async () => {
      const stored = await admin.list<StoredRequest>({ resource: requests, namespace });
      return (
        stored.every(
          ({ status }) => status?.phase === 'Failed' || status?.materialization?.phase === 'Materialized',
        ) && stored
      );
    });
    const refusals = [
      ...answers.flatMap((answer) => (answer.isError ? answer.refusals : [])),
      ...all.flatMap(({ status }) => (status?.phase === 'Failed' ? status : [])),
    ];
    expect(refusals.map(({ reason }) => reason)).toEqual(Array(17).fill('SpawnLimitReached'));
    expect(await admin.list({ resource: jobs, namespace })).toHaveLength(3);

    await Promise.all(all.map(({ metadata }) => admin.delete(requests, metadata)));
    await expect.poll(() => admin.list({ resource: requests, namespace })).toEqual([]);
    expect(await planner.spawn(BACKGROUND)).toMatchObject({
      final: true,
      refusals: [{ reason: 'SpawnLimitReached', message: expect.stringContaining('retrying is useless') }],
    });
  });
});

test("the manual's examples do what it says", async () => {
  const examples = (language: string) => examplesIn('docs/subagents.md', language);
  await admin.create(namespaces, { metadata: { name: 'reviews' } });
  await cluster.apply(...(await examples('yaml')).map((text) => parse(text) as KubeObject));
  const [input = {}, report = {}, refusal = {}, run = {}] = (await examples('json')).map(
    (text) => JSON.parse(text) as object,
  );
  const lead = await parentAt(gatewayUrl, await cluster.token('reviews', 'review-lead'));

  expect(await lead.spawn(input)).toMatchObject(report);
  expect(await lead.spawn({ ...BACKGROUND, agent: { image: 'evil.test/x:1' } })).toMatchObject(refusal);
  const { requestName } = await lead.spawn(run);
  const commands = (await examples('sh')).flatMap((text) => text.trim().split('\n'));
  const listings = await Promise.all(commands.map((line) => cluster.kubectl(line.split(' ').slice(1))));
  expect(listings.map(({ stdout }) => stdout.includes(requestName))).toEqual([true, true]);
});

describe.concurrent('waiting', () => {
  const result = { summary: 'Done.', content: 'All of it.', truncated: false };

  test.each([
    ['modern', false],
    ['legacy', true],
  ])('a %s client hears of progress and gets the result', async (era, legacy) => {
    const { namespace, token } = await team();
    const parent = await parentAt(gatewayUrl, token, { legacy });
    expect(parent.client.getProtocolEra()).toBe(era);
    const { name, answer } = await spawnAndWait(parent);
    await complete(namespace, name, { result });
    expect(await answer).toMatchObject({
      requestName: name,
      phase: 'Completed',
      result,
      generatedAgentRef: { namespace, name: expect.stringMatching(/^dyn-/), workloadType: 'job' },
    });
  });

  test('the v1 client can spawn, cancel and be refused', async () => {
    const { token } = await team();
    const client = new V1Client({ name: 'old', version: '1' });
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    await client.connect(new V1Transport(new URL('/mcp', gatewayUrl), { requestInit }));
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([
      'spawn_subagent',
      'get_subagent_status',
      'cancel_subagent',
    ]);
    const spawned = await client.callTool({ name: 'spawn_subagent', arguments: BACKGROUND });
    const { requestName } = spawned.structuredContent as { requestName: string };
    expect(
      await client.callTool({ name: 'cancel_subagent', arguments: { requestName, waitSeconds: 50 } }),
    ).toMatchObject({ structuredContent: { phase: 'Cancelled' } });
    expect(await client.callTool({ name: 'spawn_subagent', arguments: {} })).toMatchObject({
      isError: true,
      structuredContent: { refusals: [{ field: 'task', message: 'is required' }] },
    });
  });

  test('a wait that runs out gives the handle, and a child that fails is an ordinary answer', async () => {
    const { planner } = await team();
    const early = await planner.spawn({ ...WAITING, waitSeconds: 1 });
    expect(early).toMatchObject({ isError: false, message: expect.stringContaining('get_subagent_status') });
    expect(await planner.spawn({ ...WAITING, execution: { timeoutSeconds: 1 } })).toMatchObject({
      isError: false,
      phase: 'Failed',
      executionPhase: 'TimedOut',
    });
  });

  test('a gateway that is stopped or killed during a wait loses no result, and makes no second child', async () => {
    const gateway = await cluster.replica('gateway');
    const [{ namespace, token }] = await Promise.all([team(), gateway.start()]);
    const keyed = { idempotencyKey: 'survive' };

    const first = await spawnAndWait(await parentAt(gateway.url, token), keyed);
    expect(await gateway.stop()).toBe(0);
    expect(await first.answer).toMatchObject({ isError: false, requestName: first.name, result: null });

    await gateway.start();
    const giveUp = new AbortController();
    const second = await spawnAndWait(await parentAt(gateway.url, token), keyed, giveUp.signal);
    await gateway.kill();
    giveUp.abort();
    await expect(second.answer).rejects.toThrow();

    await Promise.all([complete(namespace, first.name, { result }), gateway.start()]);
    const third = await (await parentAt(gateway.url, token)).spawn({ ...WAITING, ...keyed });
    await gateway.stop();
    expect(third).toMatchObject({ requestName: first.name, phase: 'Completed', result });
    expect(await admin.list({ resource: requests, namespace })).toHaveLength(1);
  });

  test("a parent reads its child's ConfigMap artifact, and no other ConfigMap or Secret", async () => {
    const { namespace, planner } = await team();
    async function artifactOf(kind: 'ConfigMap' | 'Secret', name: string, owned: boolean) {
      const { requestName } = await planner.spawn(BACKGROUND);
      const { uid } = (await read(namespace, requestName))?.metadata ?? {};
      const owner = { apiVersion: requests.apiVersion, kind: requests.kind, name: requestName, uid };
      const metadata = { namespace, name, ownerReferences: owned ? [owner] : [] };
      await admin.create(configMaps, { metadata, data: { result: 'The long answer.' } });
      await complete(namespace, requestName, { artifactRef: { kind, name, key: 'result' } });
      return planner.status({ requestName, includeArtifact: true });
    }
    const [own, foreign, secret] = await Promise.all([
      artifactOf('ConfigMap', 'own', true),
      artifactOf('ConfigMap', 'foreign', false),
      artifactOf('Secret', 'sensitive', true),
    ]);
    expect(own.artifact).toBe('The long answer.');
    expect(foreign.isError).toBe(true);
    expect([secret.artifactRef?.kind, secret.artifact]).toEqual(['Secret', undefined]);
  });
});

describe.concurrent('these gain nothing:', () => {
  test('a claimed parent, requester or session', async () => {
    const { namespace, planner } = await team();
    for (const claim of [
      { parent: { agentRef: { name: 'rival' } } },
      { requester: { type: 'user' } },
      { sessionRef: 'new' },
    ]) {
      expect((await planner.spawn({ ...BACKGROUND, ...claim })).refusals).toMatchObject([
        { reason: 'InvalidRequest', field: Object.keys(claim)[0] },
      ]);
    }
    expect(await admin.list({ resource: requests, namespace })).toEqual([]);
  });

  test('a new X-Session-Id, against the caps of the parent', async () => {
    const { namespace, token, planner } = await team({ spawn: { maxCreationsPerHour: 1 } });
    await started(namespace, (await planner.spawn(BACKGROUND)).requestName);
    const renamed = await parentAt(gatewayUrl, token, { headers: { 'x-session-id': 'fresh' } });
    expect((await renamed.spawn(WAITING)).message).toContain('maxCreationsPerHour');
  });

  test("another agent's handle", async () => {
    const [{ namespace, planner }, elsewhere] = await Promise.all([team(), team()]);
    const { requestName } = await planner.spawn(BACKGROUND);
    const child = await started(namespace, requestName);
    const tokens = [await cluster.token(namespace, 'rival'), elsewhere.token, child.token];
    for (const other of await Promise.all(tokens.map((token) => parentAt(gatewayUrl, token)))) {
      for (const tool of [other.status, other.cancel])
        expect((await tool({ requestName })).refusals).toMatchObject([{ reason: 'NotFound' }]);
    }
    expect((await read(namespace, requestName))?.spec.cancellation).toBeUndefined();
  });

  test('a token for another audience, an altered one, or none', async () => {
    const { namespace, token } = await team();
    const [header, claims, signature] = token.split('.');
    const renamed = Buffer.from(claims ?? '', 'base64url')
      .toString()
      .replaceAll('planner', 'rival');
    const bad = [
      await cluster.token(namespace, 'planner', { audiences: ['vault'] }),
      await cluster.token(namespace, 'planner', { audiences: [] }),
      [header, Buffer.from(renamed).toString('base64url'), signature].join('.'),
      'nonsense',
      '',
    ];
    expect(await Promise.all([token, ...bad].map((each) => statusOf(each)))).toEqual([
      200, 401, 401, 401, 401, 401,
    ]);
  });

  test("a cancelled parent, or a new request under an old parent's name", async ({ expect }) => {
    const { namespace } = await team();
    const old = await launch(namespace, {}, 'boss');
    const { requestName } = await (await parentAt(gatewayUrl, old.token)).spawn(BACKGROUND);
    const child = await started(namespace, requestName);

    await cancel(namespace, 'boss');
    for (const { token } of [old, child]) await expect.poll(() => statusOf(token)).toBeOneOf([401, 403]);
    await expect.poll(async () => (await read(namespace, requestName))?.status?.phase).toBe('Cancelled');

    await admin.delete(requests, { namespace, name: 'boss' });
    await expect.poll(() => read(namespace, 'boss')).toBeUndefined();
    const heir = await parentAt(gatewayUrl, (await launch(namespace, {}, 'boss')).token);
    expect((await heir.status({ requestName })).refusals).toMatchObject([{ reason: 'NotFound' }]);
    expect(await statusOf(old.token)).toBeOneOf([401, 403]);
  });

  test('a pod that is named after a dynamic agent', async () => {
    const { namespace } = await team();
    const { name } = await launch(namespace, {});
    const { metadata } = await admin.create(pods, {
      metadata: { namespace, name: `${name}-fake1` },
      spec: { serviceAccountName: 'planner', containers: [{ name: 'agent', image: IMAGE }] },
    });
    const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name: metadata.name };
    expect(await statusOf(await cluster.token(namespace, 'planner', { boundObjectRef }))).toBe(403);
  });
});

describe.concurrent('environments', () => {
  const image = `ghcr.io/example/indexer@sha256:${'1'.repeat(64)}`;
  const amounts = { cpu: '100m', memory: '128Mi' };
  const template = {
    agent: 'indexer',
    image,
    resources: { requests: amounts, limits: amounts },
    timeoutSeconds: 600,
  };
  const { task, execution } = BACKGROUND;

  async function project(name: string, namespaces: string[], more: object = {}): Promise<string> {
    await admin.create(projects, {
      metadata: { name },
      spec: {
        organization: 'acme',
        members: namespaces.map((namespace) => ({ namespace, name: 'planner' })),
        catalogs: [{ name: 'core', revision: 'a'.repeat(40), agents: ['indexer', 'summarizer'] }],
        environments: [{ name: 'reindex', ...template, ...more }],
      },
    });
    return `acme/${name}/reindex`;
  }

  test('members are shown an environment and launch it or a slug; others can do neither', async ({
    expect,
  }) => {
    const { namespace, planner } = await team();
    const environment = await project('listed', [namespace]);
    await expect.poll(() => argument(planner, 'environment')).toMatchObject({ enum: [environment] });
    const slugged = { ...BACKGROUND, agent: { ...BACKGROUND.agent, slug: 'summarizer' } };
    for (const [input, slug] of [
      [{ environment, task, execution }, 'indexer'],
      [slugged, 'summarizer'],
    ] as const) {
      const { name } = await started(namespace, (await planner.spawn(input)).requestName);
      expect((await admin.get(jobs, { namespace, name }))?.metadata.labels).toMatchObject({
        [LABEL.project]: 'listed',
        [LABEL.agent]: slug,
      });
    }
    expect((await planner.spawn({ ...BACKGROUND, environment })).refusals).toMatchObject([
      { reason: 'EnvironmentNotAllowed', field: 'agent' },
    ]);

    const rival = await parentAt(gatewayUrl, await cluster.token(namespace, 'rival'));
    expect(await argument(rival, 'environment')).toBeUndefined();
    for (const input of [{ environment, task }, slugged])
      expect((await rival.spawn(input)).refusals).toMatchObject([{ reason: 'EnvironmentNotAllowed' }]);
  });

  test('two namespaces that share a project share nothing else', async () => {
    const spawn = { maxCreationsPerHour: 1 };
    const teams = await Promise.all([team({ spawn }), team({ spawn })]);
    const environment = await project(
      'shared',
      teams.map(({ namespace }) => namespace),
      { maxConcurrent: 1 },
    );

    // Each run would be refused or queued if it counted against the other's caps, or met the other's key.
    const runs = await Promise.all(
      teams.map(async ({ namespace, planner }) => {
        const { requestName } = await planner.spawn({
          environment,
          task: { prompt: namespace },
          execution,
          idempotencyKey: 'k',
        });
        return started(namespace, requestName);
      }),
    );
    for (const { namespace, name } of runs) {
      expect(await admin.list({ resource: jobs, namespace })).toMatchObject([
        { metadata: { name }, spec: { template: { spec: { serviceAccountName: name } } } },
      ]);
    }
    expect(new Set(runs.flatMap(({ name, proxy }) => [name, proxy.password])).size).toBe(4);

    await teams[0].planner.cancel({ requestName: runs[1]?.requestName, waitSeconds: 50 });
    expect((await read(teams[1].namespace, runs[1]?.requestName ?? ''))?.spec).not.toHaveProperty(
      'cancellation',
    );
  });

  test("a child on its parent's account cannot spawn as its parent, or read its siblings", async () => {
    const allow = [
      { name: 'all', images: ['ghcr.io/example/*'], features: ['sharedServiceAccount' as const] },
    ];
    const { namespace, planner } = await team({ platform: { allow } });
    const environment = await project('family', [namespace], { serviceAccount: 'parent' });
    const sibling = await planner.spawn(BACKGROUND);
    const { requestName } = await planner.spawn({ environment, task, execution });
    const labelSelector = `${LABEL.request}=${requestName}`;
    const pod = await until(
      'its pod',
      async () => (await admin.list({ resource: pods, namespace, labelSelector }))[0],
    );
    expect(pod.spec).toMatchObject({ serviceAccountName: 'planner' });

    const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name: pod.metadata.name };
    const child = await parentAt(gatewayUrl, await cluster.token(namespace, 'planner', { boundObjectRef }));
    for (const input of [BACKGROUND, { environment, task }])
      expect((await child.spawn(input)).refusals).toMatchObject([{ reason: 'EnvironmentNotAllowed' }]);
    expect((await child.status({ requestName: sibling.requestName })).refusals).toMatchObject([
      { reason: 'NotFound' },
    ]);
  });
});

describe.concurrent('an OIDC issuer', () => {
  const issued = (claims: JWTPayload, key = realmKeys.privateKey) =>
    new SignJWT({ iss: realm.url, aud: 'remit', exp: Date.now() / 1000 + 300, ...claims })
      .setProtectedHeader({ alg: 'RS256' })
      .sign(key);

  test('vouches for an agent, and its sid is the session', async () => {
    const { namespace, planner } = await team();
    const sessions = new Set<unknown>();
    for (const [azp, sid] of [
      [`${namespace}/planner`, 'one'],
      [`spiffe://example.org/ns/${namespace}/sa/planner`, 'one'],
      [`${namespace}/planner`, 'two'],
    ]) {
      const { requestName } = await (
        await parentAt(gatewayUrl, await issued({ azp, sid }))
      ).spawn(BACKGROUND);
      expect((await planner.status({ requestName })).isError).toBe(false);
      sessions.add((await read(namespace, requestName))?.spec.parent?.sessionRef);
    }
    expect(sessions.size).toBe(2);
  });

  test('is believed only with its own key, for our audience, unexpired and about an agent', async () => {
    const azp = 'team1/planner';
    const bad = await Promise.all([
      issued({ azp }, (await generateKeyPair('RS256')).privateKey),
      issued({ azp, aud: 'account' }),
      issued({ azp, iss: `${realm.url}/other` }),
      issued({ azp, exp: 1 }),
      issued({ azp, exp: undefined }),
      issued({ azp: 'web-console' }),
      issued({ azp: 'team1/a:b' }),
    ]);
    expect(await Promise.all(bad.map((token) => statusOf(token)))).toEqual(bad.map(() => 401));
  });

  test('is named in the metadata that a challenge points to', async () => {
    const challenge = (await post('')).headers.get('www-authenticate') ?? '';
    const metadata = await fetch(/resource_metadata="(.*)"/.exec(challenge)?.[1] ?? '');
    expect(await metadata.json()).toMatchObject({
      resource: `${gatewayUrl}/mcp`,
      authorization_servers: [realm.url],
    });
  });
});

describe.concurrent('the endpoint', () => {
  test('turns away browsers, and malformed, oversized or heavily batched messages', async () => {
    const { token } = await team();
    const ping = { jsonrpc: '2.0', id: 1, method: 'ping' };
    expect(await statusOf(token, ping, { origin: 'https://example.com' })).toBe(403);
    expect(await statusOf(token, '{')).toBe(400);
    expect(await statusOf(token, Array(5).fill(ping))).toBe(400);
    // The server may close the connection before the client has sent it all.
    expect(await statusOf(token, JSON.stringify('x'.repeat(2 ** 20))).catch(() => 413)).toBe(413);
  });

  test.each([
    ['server-initialize', '2025-11-25'],
    ['ping', '2025-11-25'],
    ['tools-list', '2025-11-25'],
    ['dns-rebinding-protection', '2025-11-25'],
    ['tools-list', '2026-07-28'],
    ['http-header-validation', '2026-07-28'],
    ['server-stateless', '2026-07-28'],
    ['dns-rebinding-protection', '2026-07-28'],
  ])('passes the conformance scenario %s of %s', async (scenario, revision) => {
    const token = await cluster.token('default', 'conformance');
    // The suite cannot send a token itself.
    const front = await serveHttp((request, response) => {
      const headers = { ...request.headers, authorization: `Bearer ${token}` };
      request.pipe(
        httpRequest(`${gatewayUrl}/mcp`, { method: request.method, headers }, (answer) =>
          answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
        ),
      );
    });
    const suite = createRequire(import.meta.url).resolve('@modelcontextprotocol/conformance/dist/index.js');
    const args = ['server', `--url=${front.url}/mcp`, `--scenario=${scenario}`, `--spec-version=${revision}`];
    // The suite gives some answers only half a second, which a busy machine can miss.
    await eventually(async () => {
      const output = await run(process.execPath, [suite, ...args]).catch(
        (error: unknown) => (error as { stdout: string }).stdout,
      );
      // A few checks need tools that only the suite's own fixture server has.
      const untestable =
        output.match(/Error: Not testable: server does not list the diagnostic tool/g)?.length ?? 0;
      expect(output).toMatch(new RegExp(`Passed: [1-9]\\d*/\\d+, ${untestable} failed`));
    });
  });
});
