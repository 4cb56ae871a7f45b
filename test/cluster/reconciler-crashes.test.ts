import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test } from 'vitest';
import { sha256 } from '../../src/api/digest.ts';
import { type Ledger, ledgerName } from '../../src/api/ledger.ts';
import { componentName, DEFAULT_SYSTEM_NAMESPACE, serviceAccountUser } from '../../src/api/names.ts';
import type { StoredRequest } from '../../src/api/request.ts';
import * as api from '../../src/api/resources.ts';
import { ApiError, connect } from '../../src/kube/client.ts';
import { kubelet } from '../support/kubelet.ts';
import { jobOf, localAgent, startReconciled } from '../support/reconciler.ts';
import { CLEANED_UP, eventually, MATERIALIZED, tenant } from '../support/tenant.ts';
import { specOf } from '../support/world.ts';

const cluster = await startReconciled();
afterAll(cluster.stop);
const { admin } = cluster;
const node = kubelet(admin);
await cluster.reconciler.stop();

const LEASE = { namespace: DEFAULT_SYSTEM_NAMESPACE, name: componentName('reconciler') };

/** The calls that the reconciler has made, but for its watches, its Lease and Events. */
const calls: Promise<string[]>[] = [];
/** Those that succeeded, since this was last asked. A call's effect can be seen before its answer, so it waits for that. */
const takeCalls = async () => (await Promise.all(calls.splice(0))).flat();
/** Asked after each call has taken effect. If it says so, the reconciler is killed without hearing the answer. */
let killAfter: (call: string) => boolean = () => false;
/** Awaited after each call has taken effect, before the reconciler hears the answer. */
let beforeAnswer: (call: string) => unknown = () => undefined;
let restarts = Promise.resolve();

function describeCall(method: string, path: string, body: Partial<StoredRequest> | undefined): string {
  const [, resource = ''] = /\/v1\w*\/(?:namespaces\/[^/]+\/)?(\w+)/.exec(path) ?? [];
  const { phase, execution } = body?.status ?? {};
  return [method, resource, phase, execution?.phase].filter(Boolean).join(' ');
}

const upstream = connect({ kubeconfig: join(cluster.dir, 'reconciler.kubeconfig') });
const relay = createServer((request, response) => {
  const { method = '', url: path = '', headers } = request;
  async function forward(): Promise<void> {
    const sent = await text(request);
    const body = sent ? (JSON.parse(sent) as StoredRequest) : undefined;
    const answering = upstream.stream({ method, path, body, contentType: headers['content-type'] });
    const call = describeCall(method, path, body);
    const counts = !/watch=true|\/leases|\/events/.test(path);
    if (counts)
      calls.push(
        answering.then(
          () => [call],
          () => [],
        ),
      );
    const answer = await answering;
    await beforeAnswer(call);
    if (!counts || !killAfter(call)) return pipeline(answer, response.writeHead(answer.statusCode ?? 200));
    answer.resume();
    restarts = restarts.then(crash);
  }
  forward().catch((error: unknown) => {
    if (error instanceof ApiError)
      response.writeHead(error.status).end(JSON.stringify({ reason: error.reason, message: error.message }));
    else response.destroy();
  });
});
await once(relay.listen(0, '127.0.0.1'), 'listening');
afterAll(() => relay.close().closeAllConnections());

const kubeconfig = join(cluster.dir, 'relayed.kubeconfig');
await writeFile(
  kubeconfig,
  JSON.stringify({
    clusters: [
      {
        name: 'relay',
        cluster: {
          server: `http://127.0.0.1:${(relay.address() as AddressInfo).port}`,
          'insecure-skip-tls-verify': true,
        },
      },
    ],
    users: [{ name: 'relay', user: {} }],
    contexts: [{ name: 'relay', context: { cluster: 'relay', user: 'relay' } }],
    'current-context': 'relay',
  }),
);
const reconciler = await cluster.replica('reconciler', [`--kubeconfig=${kubeconfig}`]);
await reconciler.start();

async function crash(): Promise<void> {
  await reconciler.kill();
  // Saves the wait for the dead leader's Lease.
  await admin.delete(api.leases, LEASE);
  await reconciler.start({ wait: false });
}

/** Kills the reconciler after each of these calls in turn, and resolves when the last has been made. */
async function crashAfter(...wanted: string[]): Promise<void> {
  const left = [...wanted];
  killAfter = (call) => call === left[0] && left.shift() !== undefined;
  for (const call of wanted) await eventually(() => expect(left).not.toContain(call));
}

test('a Job takes nine calls to start, and finished requests take none after a restart', async () => {
  const { ask } = await tenant(cluster);
  await eventually(async () => expect((await Promise.all(calls)).flat()).toContain('PATCH agentpolicies'));
  await takeCalls();
  const request = await ask('cheap', jobOf());
  const pod = await request.newPod();
  expect(await takeCalls()).toEqual([
    'GET networkpolicies',
    'PUT dynamicagentrequests Materializing Pending',
    ...['networkpolicies', 'serviceaccounts', 'secrets', 'configmaps', 'jobs'].map((each) => `POST ${each}`),
    'PUT dynamicagentrequests Materializing Invoking',
    'PATCH jobs',
  ]);
  await node.exit(pod);
  await request.reaches(CLEANED_UP);

  await takeCalls();
  await crash();
  const marker = await admin.apply(api.namespacePolicies, {
    metadata: { namespace: 'default', name: 'marker' },
    spec: {},
  });
  await eventually(async () =>
    expect((await admin.get(api.namespacePolicies, marker.metadata))?.status).toBeDefined(),
  );
  expect((await takeCalls()).filter((call) => !call.startsWith('GET'))).toEqual(['PATCH agentpolicies']);
});

test(
  'a child that meets a crash after each kind of write runs once, is counted once and leaves nothing',
  { timeout: 600_000 },
  async () => {
    const { ask, namespace } = await tenant(cluster, {
      spawns: [{ name: 'all', parents: ['*'], onComplete: [{ key: 'done', value: true }] }],
    });
    const starting = crashAfter(
      'POST spawnledgers',
      'PUT dynamicagentrequests Materializing Pending',
      'POST secrets',
      'POST jobs',
      'PUT dynamicagentrequests Materializing Invoking',
      'PATCH jobs',
    );
    const request = await ask('unlucky', jobOf(), cluster.as(serviceAccountUser(namespace, 'lead')));
    await starting;
    const { generatedAgent } = await request.reaches(MATERIALIZED);
    const pod = await request.newPod();
    const secret = await admin.get<{ data: Record<string, string> }>(api.secrets, {
      namespace,
      name: generatedAgent?.name ?? '',
    });
    expect(sha256(atob(secret?.data['proxy-password'] ?? ''))).toBe(generatedAgent?.proxyPasswordDigest);

    await takeCalls();
    const ending = crashAfter(
      'PUT spawnledgers',
      'PUT dynamicagentrequests Completed Completed',
      'DELETE jobs',
    );
    await node.exit(pod);
    await ending;
    await request.reaches({ phase: 'Completed', execution: { attempts: 1 }, ...CLEANED_UP });
    expect(await takeCalls()).not.toContain('POST jobs');
    await eventually(async () => expect(await request.objects()).toEqual([]));
    expect(
      (await admin.get<Ledger>(api.ledgers, { name: ledgerName(namespace, 'lead') }))?.spec,
    ).toMatchObject({
      active: [],
      recent: { length: 1 },
      sessions: [{ created: 1, state: { done: true } }],
    });
  },
);

test('a task that may have been sent is never sent again', async (context) => {
  const agent = await localAgent(context);
  const request = await (await tenant(cluster)).ask('doubtful', agent.task('echo once'));
  const pod = await request.newPod();
  await Promise.all([crashAfter('PUT dynamicagentrequests Running Invoking'), node.run(pod)]);
  await request.reaches({ phase: 'Failed', reason: 'OutcomeUnknown', ...CLEANED_UP });
  expect(agent.counts.runs).toBe(0);
});

test('a leader that loses its Lease and wins it back still has the task that it sent', async (context) => {
  const agent = await localAgent(context, 'acp');
  const request = await (await tenant(cluster)).ask('patient', agent.task('slow 4000'));
  await reconciler.stop();
  const brief = await cluster.replica('reconciler', ['--lease-seconds=12']);
  await brief.start();
  await node.run(await request.newPod());
  await request.reaches({ execution: { attempts: 1 } });
  await admin.patch(api.leases, LEASE, { spec: { holderIdentity: 'another', leaseDurationSeconds: 3 } });
  await eventually(() => expect(brief.log()).toContain('no longer leading'));
  await request.reaches({ phase: 'Completed', result: { content: 'run 1' } });
  await brief.stop();
  await reconciler.start();
});

test('a leader that is told to stop just as it stores Invoking first finishes a task that could not be resumed', async (context) => {
  const agent = await localAgent(context, 'acp');
  const exit = new Promise((resolve) => {
    beforeAnswer = (call) => {
      if (!call.endsWith(' Invoking')) return;
      beforeAnswer = () => undefined;
      resolve(reconciler.stop());
      return sleep(500);
    };
  });
  context.onTestFinished(() => reconciler.start());
  const request = await (await tenant(cluster)).ask('lingering', agent.task('slow 2000'));
  await node.run(await request.newPod());
  expect(await exit).toBe(0);
  expect(await request.status()).toMatchObject({ phase: 'Completed' });
  expect(agent.counts.runs).toBe(1);
});

test('the NetworkPolicy of a request whose finalizer was forced off is removed once its pods are gone', async () => {
  const request = await (await tenant(cluster)).ask('forced', specOf());
  await request.newPod();
  await reconciler.stop();
  await admin.delete(api.requests, request);
  await admin.patch(api.requests, request, { metadata: { finalizers: null } });
  await eventually(async () =>
    expect(await request.objects()).toEqual([expect.stringMatching(/^NetworkPolicy/)]),
  );
  await reconciler.start();
  await eventually(async () => expect(await request.objects()).toEqual([]));
});
