import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Ledger, ledgerName } from '../../src/api/ledger.ts';
import {
  ANNOTATION,
  componentUser,
  DEFAULT_SYSTEM_NAMESPACE,
  serviceAccountUser,
} from '../../src/api/names.ts';
import type { PolicySpec, SpawnRule } from '../../src/api/policy.ts';
import type { RequestSpec, StoredRequest } from '../../src/api/request.ts';
import * as api from '../../src/api/resources.ts';
import { mutatingWebhooks, validatingWebhooks } from '../../src/install/resources.ts';
import { WEBHOOK_CONFIGURATION } from '../../src/install/webhooks.ts';
import { kubelet } from '../support/kubelet.ts';
import { auditOf, jobOf, localAgent, startReconciled } from '../support/reconciler.ts';
import { CLEANED_UP, eventually, follow, type Followed, MATERIALIZED, tenant } from '../support/tenant.ts';
import { EVERYTHING, IMAGE, namespacePolicy, specOf } from '../support/world.ts';

const GRACE_SECONDS = 12;
const cluster = await startReconciled([`--revocation-grace-seconds=${GRACE_SECONDS}`]);
afterAll(cluster.stop);
const { admin } = cluster;
const node = kubelet(admin);

const holding = (delegation: RequestSpec['delegation']) => specOf({ delegation });
const revokedOf = async (request: Followed) =>
  (await request.status()).revoked?.map(({ item }) => item) ?? [];
const loses = (request: Followed, items: string[]) =>
  eventually(async () => expect(await revokedOf(request)).toEqual(items));

/** A namespace in which every agent may spawn. `lead` is a static parent. */
async function family(rule: Partial<SpawnRule> = {}, rules: PolicySpec = {}) {
  const spawns = [{ name: 'all', parents: ['*'], holds: { capabilities: ['*'] }, ...rule }];
  const team = await tenant(cluster, { spawns, ...rules });
  const as = (agent: string) => cluster.as(serviceAccountUser(team.namespace, agent));
  return {
    ...team,
    spawns,
    ledger: async () =>
      (await admin.get<Ledger>(api.ledgers, { name: ledgerName(team.namespace, 'lead') }))?.spec,
    spawn: (name: string, spec = jobOf()) => team.ask(name, spec, as('lead')),
    childOf: async (parent: Followed, name: string, spec: RequestSpec) => {
      const agent = (await parent.reaches(MATERIALIZED)).generatedAgent?.name ?? '';
      return eventually(() => team.ask(name, spec, as(agent)));
    },
  };
}

describe.concurrent('children', () => {
  test('end with their ancestor, down to the last', async () => {
    const { ask, childOf } = await family();
    const parent = await ask('parent', specOf());
    const child = await childOf(parent, 'child', jobOf());
    const grandchild = await childOf(child, 'grandchild', jobOf());
    const stranger = await ask('stranger', jobOf());
    const pod = await grandchild.newPod();
    expect(pod.metadata.labels).toMatchObject({
      'rossoctl.io/parent-agent': (await child.status()).generatedAgent?.name,
      'rossoctl.io/parent-run': 'child',
    });

    await admin.delete(api.requests, parent);
    for (const each of [child, grandchild])
      await each.reaches({ phase: 'Cancelled', reason: 'ParentEnded', ...CLEANED_UP });
    await stranger.reaches({ phase: 'Materializing' });
  });

  test('write onComplete only by completing with a valid result, which unlocks a rule at once', async (context) => {
    const agent = await localAgent(context);
    const { spawn, ledger } = await family(
      {
        resultSchema: { type: 'object', required: ['summary'] },
        onComplete: [{ key: 'researched', value: true }],
      },
      {
        allow: [
          { name: 'images', images: ['*'] },
          { name: 'book', capabilities: ['book'], when: 'has(session.state.researched)' },
        ],
      },
    );
    const booking = { delegation: { requestedCapabilities: ['book'] } };
    const run = async (name: string, prompt: string, outcome: object) => {
      const child = await spawn(name, agent.task(prompt, booking));
      await node.run(await child.newPod());
      await child.reaches({ admitted: { admittedCapabilities: [] }, ...outcome });
    };

    await run('stubborn', 'repair 4', { phase: 'Failed', reason: 'InvalidResult' });
    expect(agent.counts.runs).toBe(3);
    expect(await ledger()).toMatchObject({ active: [], sessions: [{ created: 1, state: {} }] });
    await run('repaired', 'repair 3', { phase: 'Completed' });
    expect(await ledger()).toMatchObject({
      active: [],
      sessions: [{ created: 2, state: { researched: true } }],
    });
    await eventually(() =>
      spawn('booker', jobOf({ delegation: { ...booking.delegation, strict: true } })),
    ).then((booker) => booker.reaches({ admitted: { admittedCapabilities: ['book'] } }));
  });

  test('end as MissingCapability when they fail after the gateway has refused them something', async () => {
    const child = await (await family()).spawn('lacking');
    const pod = await child.newPod();
    const gateway = cluster.as(componentUser('gateway', DEFAULT_SYSTEM_NAMESPACE));
    await gateway.patch(api.requests, child, {
      metadata: { annotations: { [ANNOTATION.refused]: '["web.search"]' } },
    });
    await node.exit(pod, 1);
    await child.reaches({
      phase: 'Failed',
      reason: 'MissingCapability',
      observedMissingCapabilities: ['web.search'],
    });
  });

  test("wait for their environment's maxConcurrent, which holds up no other", async () => {
    const { namespace, spawn } = await family();
    const amounts = { cpu: '1', memory: '1Gi' };
    const template = {
      agent: 'indexer',
      image: `${IMAGE}@sha256:${'a'.repeat(64)}`,
      resources: { requests: amounts, limits: amounts },
      timeoutSeconds: 600,
      maxConcurrent: 1,
    };
    const spec = {
      organization: 'acme',
      members: [{ namespace, name: 'lead' }],
      catalogs: [{ name: 'core', revision: 'b'.repeat(40), agents: ['indexer'] }],
      environments: ['one', 'two'].map((name) => ({ name, ...template })),
    };
    await admin.create(api.projects, { metadata: { name: 'search' }, spec });
    await cluster.kubectl(['wait', 'agentproject/search', '--for=condition=Ready', '--timeout=60s']);
    const launch = (name: string, environment: string) =>
      eventually(() =>
        spawn(name, { environment: `acme/search/${environment}`, task: { prompt: 'Index.' } }),
      );

    const pod = await (await launch('first', 'one')).newPod();
    const second = await launch('second', 'one');
    await second.reaches({ reason: 'Queued', message: expect.stringContaining('acme/search/one') });
    await (await launch('other', 'two')).reaches(MATERIALIZED);
    await node.exit(pod);
    await second.reaches(MATERIALIZED);
  });
});

describe.concurrent('a ledger', () => {
  test('loses children that are gone and sessions that are idle, and goes when it is empty', async () => {
    const longAgo = '2020-01-01T00:00:00Z';
    const sessions = [{ id: 'old', created: 3, state: {}, lastUsed: longAgo }];
    const spec = {
      namespace: 'default',
      parent: 'gone',
      recent: [longAgo],
      active: ['no-such-uid'],
      sessions,
    };
    const metadata = { name: ledgerName(spec.namespace, spec.parent) };
    await cluster
      .as(componentUser('reconciler', DEFAULT_SYSTEM_NAMESPACE))
      .create(api.ledgers, { metadata, spec });
    await eventually(async () => expect(await admin.get(api.ledgers, metadata)).toBeUndefined());
  });
});

describe.concurrent('a request that needs approval', () => {
  async function pending(rule: { count?: number; deadlineSeconds?: number } = {}) {
    const team = await tenant(cluster, {
      approvals: [{ name: 'writes', capabilities: ['*.write'], ...rule }],
    });
    await cluster.grantApproval(team.namespace, 'bob', 'carol');
    const request = await team.ask(
      'writer',
      holding({ requestedCapabilities: ['repo.write'], requestedCredentials: ['key'] }),
    );
    const answer = (user: string, verdict: string) =>
      cluster
        .as(user)
        .patch(api.requests, request, { metadata: { annotations: { [ANNOTATION.verdict]: verdict } } });
    return { ...team, request, answer };
  }

  test('creates nothing until the last approver has answered', async () => {
    const { request, answer } = await pending({ count: 2 });
    await request.reaches({
      phase: 'Admitted',
      reason: 'AwaitingApproval',
      message: expect.stringContaining('2 more'),
    });
    await answer('bob', 'approve');
    await request.reaches({ phase: 'Admitted', message: expect.stringContaining('1 more') });
    expect(await request.objects()).toEqual([]);
    await answer('carol', 'approve');
    await request.reaches(MATERIALIZED);
    expect(await request.condition('Approved')).toMatchObject({
      status: 'True',
      message: 'Approved by bob, carol.',
    });
  });

  test('fails when it is rejected', async () => {
    const { request, answer } = await pending();
    await request.reaches({ reason: 'AwaitingApproval' });
    await answer('bob', 'reject');
    await request.reaches({ phase: 'Failed', reason: 'ApprovalRejected', message: 'Rejected by bob.' });
    expect(await request.objects()).toEqual([]);
  });

  test('fails at its deadline', async () => {
    const { request } = await pending({ deadlineSeconds: 1 });
    await request.reaches({ phase: 'Failed', reason: 'ApprovalTimedOut' });
    expect(await request.objects()).toEqual([]);
  });

  test('does not start with a credential that was revoked while it waited', async () => {
    const { request, answer, setPolicy } = await pending();
    await request.reaches({ reason: 'AwaitingApproval' });
    await setPolicy({ deny: [{ name: 'leaked', credentials: ['key'] }] });
    await loses(request, ['key']);
    await answer('bob', 'approve');
    const status = await request.reaches({ phase: 'Failed', reason: 'ScopeRevoked' });
    expect(status.generatedAgent).toBeUndefined();
  });
});

describe.concurrent('revocation', () => {
  test('reaches descendants, stops nobody over a capability, and is undone when policy returns', async () => {
    const { ask, childOf, setPolicy, spawns } = await family();
    const delegation = { requestedCapabilities: ['mail.send', 'mail.read'] };
    const parent = await ask('parent', specOf({ delegation }));
    const child = await childOf(parent, 'child', jobOf({ delegation }));
    const { admitted } = await child.reaches(MATERIALIZED);

    await setPolicy({
      spawns,
      deny: [{ name: 'quiet', capabilities: ['mail.send'], when: 'parent == null' }],
    });
    await parent.reaches({ revoked: [{ item: 'mail.send', by: 'namespace', rule: 'quiet' }] });
    await child.reaches({ revoked: [{ item: 'mail.send', by: 'parent' }], admitted });
    expect(await child.condition('Revoked')).toMatchObject({ status: 'True', reason: 'ScopeWithdrawn' });

    await setPolicy({ spawns });
    await loses(child, []);
    await eventually(async () => {
      expect(await child.events()).toEqual(expect.arrayContaining(['ScopeWithdrawn', 'ScopeRestored']));
      const [, ...changes] = auditOf(cluster.reconciler.log(), child);
      expect(changes).toMatchObject([
        { event: 'revocation', revoked: [{ item: 'mail.send' }] },
        { revoked: [] },
      ]);
    });
  });

  test('stops an agent that holds a revoked credential after the grace, unless policy has returned', async () => {
    const { ask, setPolicy } = await tenant(cluster);
    const spared = await ask('spared', holding({ requestedCredentials: ['a'] }));
    const stopped = await ask('stopped', holding({ requestedCredentials: ['b'] }));
    for (const each of [spared, stopped]) await each.reaches(MATERIALIZED);
    await setPolicy({ deny: [{ name: 'leaked', credentials: ['a', 'b'] }] });
    await loses(spared, ['a']);
    await loses(stopped, ['b']);
    const since = Date.parse((await stopped.condition('Revoked'))?.lastTransitionTime ?? '');
    await setPolicy({ deny: [{ name: 'leaked', credentials: ['b'] }] });

    const { finishedAt = '' } = await stopped.reaches({
      phase: 'Failed',
      reason: 'ScopeRevoked',
      ...CLEANED_UP,
    });
    expect(Date.parse(finishedAt) - since).toBeGreaterThanOrEqual(GRACE_SECONDS * 1000);
    expect(await stopped.own(api.deployments)).toEqual([]);
    expect(await spared.status()).toMatchObject({ phase: 'Materializing' });
  });

  test("follows a namespace's labels, and the clock", async () => {
    const { ask, namespace, setPolicy } = await tenant(cluster);
    const request = await ask('timed', holding({ requestedCapabilities: ['by.label', 'by.time'] }));
    await request.reaches(MATERIALIZED);
    const frozen = {
      name: 'frozen',
      capabilities: ['by.label'],
      when: "'frozen' in namespaceObject.metadata.labels",
    };
    await setPolicy({ deny: [frozen] });
    await admin.patch(api.namespaces, { name: namespace }, { metadata: { labels: { frozen: 'yes' } } });
    await loses(request, ['by.label']);

    const when = `now > timestamp('${new Date(Date.now() + 3000).toISOString()}')`;
    await setPolicy({ deny: [frozen, { name: 'late', capabilities: ['by.time'], when }] });
    await loses(request, ['by.label', 'by.time']);
  });
});

test('a burst that passes admission is counted exactly, and deleting it resets nothing', async () => {
  const { namespace, spawn, ledger } = await family({ maxCreationsPerSession: 3 });
  // With nobody counting, the webhook lets them all in.
  await cluster.reconciler.stop();
  const burst = await Promise.all(Array.from({ length: 20 }, (_, index) => spawn(`child-${index}`)));
  await cluster.reconciler.start();
  await eventually(async () => {
    const reasons = await Promise.all(burst.map(async (each) => (await each.status()).reason));
    expect(reasons.sort()).toEqual([
      ...Array<string>(17).fill('SpawnLimitReached'),
      ...Array<string>(3).fill('Starting'),
    ]);
  });
  expect(await admin.list({ resource: api.jobs, namespace })).toHaveLength(3);

  await Promise.all(burst.map((each) => admin.delete(api.requests, each).then(each.gone)));
  expect(await ledger()).toMatchObject({ active: [], recent: { length: 3 }, sessions: [{ created: 3 }] });
  await expect(spawn('one-more')).rejects.toThrow('SpawnLimitReached');
});

describe('with the webhook configurations removed', () => {
  const spec = holding({ requestedCapabilities: ['docs.read'] });
  let team: Awaited<ReturnType<typeof tenant>>;
  let genuine: Followed;
  let waiting: Followed;
  let rehearsed: StoredRequest;

  const create = async (name: string, body: object, annotations?: Record<string, string>) =>
    follow(
      admin,
      await admin.create(api.requests, {
        metadata: { namespace: team.namespace, name, annotations },
        ...body,
      }),
    );

  async function failsEmpty(request: Followed, reason: string, cause: string) {
    const status = await request.reaches({
      phase: 'Failed',
      reason,
      message: expect.stringContaining(cause),
    });
    expect(status.admitted).toBeUndefined();
    expect(await request.objects()).toEqual([]);
  }

  beforeAll(async () => {
    team = await tenant(cluster, { limits: { maxConcurrent: 1 } });
    genuine = await team.ask('genuine', spec);
    await genuine.reaches(MATERIALIZED);
    waiting = await team.ask('waiting', jobOf());
    await waiting.reaches({ reason: 'Queued' });
    const metadata = { namespace: team.namespace, name: 'rehearsed' };
    rehearsed = await cluster.as('alice').create(api.requests, { metadata, spec }, { dryRun: true });

    for (const resource of [mutatingWebhooks, validatingWebhooks])
      await admin.delete(resource, { name: WEBHOOK_CONFIGURATION });
    await eventually(() =>
      admin.create(api.requests, { metadata, spec: { mode: 'subagent' } }, { dryRun: true }),
    );
  });

  test('a dry run has started nothing, and its stamp is good for nothing', async () => {
    expect(await admin.list({ resource: api.deployments, namespace: team.namespace })).toHaveLength(1);
    await failsEmpty(
      await create('rehearsed', { spec: rehearsed.spec }, rehearsed.metadata.annotations),
      'InvalidStamp',
      'dry run',
    );
  });

  test('a request without a stamp fails', async () => {
    await failsEmpty(await create('unstamped', { spec }), 'InvalidStamp', 'no admission stamp');
  });

  test('a source request fails', async () => {
    await failsEmpty(
      await create('source', { spec: { agent: { deploymentMethod: 'source' } } }),
      'UnsupportedDeploymentMethod',
      'source',
    );
  });

  test("a request with another's stamp, or with edited claims, fails", async () => {
    const { metadata: { annotations = {} } = {}, spec: stamped } = (await genuine.read()) ?? {};
    await failsEmpty(await create('copy', { spec: stamped }, annotations), 'InvalidStamp', 'another request');

    const [header, payload = '', signature] = annotations[ANNOTATION.stamp]?.split('.') ?? [];
    const claims = Buffer.from(payload, 'base64url').toString().replace('"genuine"', '"forged"');
    const stamp = [header, Buffer.from(claims).toString('base64url'), signature].join('.');
    await failsEmpty(
      await create('forged', { spec: stamped }, { ...annotations, [ANNOTATION.stamp]: stamp }),
      'InvalidStamp',
      'signature',
    );
  });

  test('an edited spec changes no workload, and an edited task never runs', async () => {
    const { admitted } = await genuine.status();
    const [before] = await genuine.own(api.deployments);
    const edit = {
      agent: { image: { containerImage: 'other:1' } },
      delegation: { requestedCredentials: ['root'] },
    };
    await admin.patch(api.requests, genuine, { spec: edit });
    await admin.patch(api.requests, waiting, { spec: { task: { prompt: 'Something else.' } } });
    expect((await genuine.reaches({ observedGeneration: 2 })).admitted).toEqual(admitted);
    expect((await genuine.own(api.deployments))[0]?.spec).toEqual(before?.spec);

    await genuine.cancel();
    expect((await waiting.reaches({ phase: 'Failed' })).generatedAgent).toBeUndefined();
  });

  test('a policy says whether it is valid', async () => {
    const ready = async (name: string) =>
      (await admin.get(api.namespacePolicies, { namespace: team.namespace, name }))?.status;
    await cluster.apply(
      namespacePolicy({ allow: [{ ...EVERYTHING, when: 'requester.nmae' }] }, 'broken', team.namespace),
    );
    const problem = {
      type: 'Ready',
      status: 'False',
      message: expect.stringContaining('spec.allow[0].when'),
    };
    await eventually(async () =>
      expect(await ready('broken')).toMatchObject({ observedGeneration: 1, conditions: [problem] }),
    );
    expect(await ready('team')).toMatchObject({ conditions: [{ type: 'Ready', status: 'True' }] });
  });
});
