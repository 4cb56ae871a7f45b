import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';
import { sha256 } from '../../src/api/digest.ts';
import type { RequestSpec } from '../../src/api/request.ts';
import * as api from '../../src/api/resources.ts';
import { kubelet } from '../support/kubelet.ts';
import { auditOf, jobOf, localAgent, startReconciled } from '../support/reconciler.ts';
import {
  CLEANED_UP,
  eventually,
  type Followed,
  MATERIALIZED,
  resourceQuotas,
  tenant,
} from '../support/tenant.ts';
import { specOf } from '../support/world.ts';

const cluster = await startReconciled();
afterAll(cluster.stop);
const { admin } = cluster;
const node = kubelet(admin);
const team = await tenant(cluster);

const kinds = (refs: { kind: string }[] = []) => refs.map(({ kind }) => kind);
const leavesNothing = (request: Followed) =>
  eventually(async () => expect(await request.objects()).toEqual([]));
const audited = (request: Followed, records: object[]) =>
  eventually(() => expect(auditOf(cluster.reconciler.log(), request)).toMatchObject(records));

async function running(name: string, spec: RequestSpec, { ask } = team) {
  const request = await ask(name, spec);
  const pod = await request.newPod();
  await node.run(pod);
  return { ...request, pod, first: await request.reaches({ phase: 'Running' }) };
}

describe.concurrent('a standalone agent', () => {
  test('gets a Deployment with what was admitted, and is running once its pod is', async () => {
    const { ask, namespace } = await tenant(cluster, { deny: [{ name: 'no', credentials: ['root'] }] });
    const request = await ask('helper', specOf({ delegation: { requestedCredentials: ['root', 'token'] } }));
    const { admitted, generatedAgent } = await request.reaches({
      ...MATERIALIZED,
      phase: 'Materializing',
      reason: 'Starting',
    });
    const name = generatedAgent?.name ?? '';
    expect(name).toMatch(/^dyn-helper-[0-9a-f]{6}$/);
    expect(admitted).toMatchObject({
      effectiveRequester: 'user:alice',
      admittedCredentials: ['token'],
      manifest: { scope: { model: null } },
    });
    expect(generatedAgent).toMatchObject({
      workloadRef: { kind: 'Deployment', name },
      serviceRef: { name },
      agentRuntimeRef: { name },
    });

    const pod = await request.newPod();
    expect(JSON.stringify(pod.spec)).toContain('"secretName":"token"');
    expect(JSON.stringify(pod.spec)).not.toContain('"secretName":"root"');
    expect(pod.metadata.labels).toMatchObject({ 'rossoctl.io/dynamic-request': 'helper' });
    const secret = await admin.get<{ data: Record<string, string> }>(api.secrets, { namespace, name });
    expect(sha256(atob(secret?.data['proxy-password'] ?? ''))).toBe(generatedAgent?.proxyPasswordDigest);

    await node.run(pod);
    await cluster.kubectl(['wait', '-n', namespace, 'dar/helper', '--for=condition=Ready', '--timeout=60s']);
    expect(await request.status()).toMatchObject({ phase: 'Running', execution: { phase: 'NotRequested' } });
    expect(await request.condition('Narrowed')).toMatchObject({
      status: 'True',
      message: expect.stringContaining('root'),
    });
    await eventually(async () =>
      expect((await request.events()).sort()).toEqual(['Admitted', 'Materialized', 'ScopeNarrowed']),
    );
    await audited(request, [{ event: 'start', agent: name, root: 'user:alice', secrets: ['token'] }]);
  });

  test('stays after its task', async (context) => {
    const agent = await localAgent(context);
    const request = await running('stays', agent.task('echo hello', { mode: 'standalone', execution: {} }));
    await request.reaches({
      phase: 'Running',
      execution: { phase: 'Completed' },
      result: { content: 'hello' },
    });
    expect(await request.condition('Completed')).toMatchObject({ status: 'True' });
    expect(await request.own(api.deployments)).toMatchObject([{ spec: { replicas: 1 } }]);
  });

  test('stays after its task has timed out, and is told to drop the task', async (context) => {
    const agent = await localAgent(context);
    const request = await running(
      'slow',
      agent.task('slow 600000', { mode: 'standalone', execution: { timeoutSeconds: 15 } }),
    );
    await request.reaches({ phase: 'Running', reason: 'TimedOut', execution: { phase: 'TimedOut' } });
    await eventually(() => expect(agent.counts).toEqual({ runs: 1, cancelled: 1 }));
  });

  test("is stopped at the end of its lifetime, and is then listed by the docs' selector for failures", async () => {
    const { ask, namespace } = await tenant(cluster, { limits: { maxLifetimeSeconds: 2 } });
    const request = await ask('old', specOf());
    await request.reaches({ phase: 'Failed', reason: 'LifetimeExceeded', ...CLEANED_UP });
    await eventually(async () => expect(await request.pods()).toEqual([]));

    await ask('cancelled', { ...specOf(), cancellation: { requested: true } });
    const selector =
      /--field-selector .*/.exec(readFileSync('docs/running.md', 'utf8'))?.[0].split(' ') ?? [];
    const { stdout } = await cluster.kubectl(['get', 'dar', '-n', namespace, '-o=name', ...selector]);
    expect(stdout).toMatch(/^\S+\/old\n$/);
  });
});

describe.concurrent('a task', () => {
  test('in a Job ends with its pod, and leaves only its record', async () => {
    const request = await running('job', jobOf());
    expect(request.first.execution).toMatchObject({
      phase: 'Running',
      invocationProtocol: 'exec',
      attempts: 1,
    });
    await node.exit(request.pod);
    const { materialization, execution } = await request.reaches({
      phase: 'Completed',
      result: { truncated: false },
      ...CLEANED_UP,
    });
    expect(execution?.duration).toMatch(/^\d+m?s$/);
    expect(kinds(materialization?.cleanup?.cleanedUpResources)).toEqual([
      'Job',
      'ServiceAccount',
      'Secret',
      'ConfigMap',
      'NetworkPolicy',
    ]);
    await leavesNothing(request);
    await audited(request, [{ event: 'start' }, { event: 'end', phase: 'Completed' }]);
  });

  test('in a Job starts again only as often as it asked to, and fails with the last cause', async () => {
    const request = await running('retried', jobOf({ execution: { retries: 1 } }));
    await node.exit(request.pod, 1);
    await node.exit(await request.newPod(), 137, 'OOMKilled');
    await request.reaches({
      phase: 'Failed',
      reason: 'OOMKilled',
      execution: { phase: 'Failed', attempts: 2 },
    });
  });

  test('in a Job is not run again when its pod is deleted', async () => {
    const request = await running('evicted', jobOf());
    await admin.delete(api.pods, request.pod.metadata);
    await request.reaches({ phase: 'Failed', reason: 'PodLost', execution: { attempts: 1 } });
  });

  test('in a Job ends when someone suspends the Job', async () => {
    const request = await running('suspended', jobOf());
    const name = request.first.generatedAgent?.name ?? '';
    await admin.patch(api.jobs, { namespace: team.namespace, name }, { spec: { suspend: true } });
    await request.reaches({ phase: 'Failed', reason: 'PodLost', ...CLEANED_UP });
  });

  test('in a Sandbox is sent to the pod that its controller makes', async (context) => {
    const agent = await localAgent(context, 'acp');
    const request = await team.ask(
      'sandbox',
      agent.task('echo boxed', { agent: { workloadType: 'sandbox' } }),
    );
    const { apiVersion = '', name = '' } =
      (await request.reaches(MATERIALIZED)).generatedAgent?.workloadRef ?? {};
    const resource = { ...api.sandboxes('v1beta1'), apiVersion };
    const at = { namespace: team.namespace, name };
    const sandbox = await admin.get<{ spec: { podTemplate: { metadata: object } } }>(resource, at);
    const template = sandbox?.spec.podTemplate;
    await admin.create(api.pods, { ...template, metadata: { ...template?.metadata, ...at } });
    await node.run(await request.newPod());
    await request.reaches({ phase: 'Completed', result: { content: 'boxed' }, ...CLEANED_UP });
    expect(await admin.get(resource, at)).toBeUndefined();
    await leavesNothing(request);
  });

  test('that is sent to an agent is sent again only as often as it asked', async (context) => {
    const agent = await localAgent(context);
    const request = await team.ask('again', agent.task('fail no', { execution: { retries: 2 } }));
    await node.run(await request.newPod());
    await request.reaches({ phase: 'Failed', reason: 'TaskFailed', execution: { attempts: 3 } });
    expect(agent.counts.runs).toBe(3);
  });

  test("fails with the container's cause when that dies under it", async (context) => {
    const agent = await localAgent(context);
    const request = await running('dies', agent.task('slow 600000'));
    await request.reaches({ execution: { phase: 'Running' } });
    const lastState = { terminated: { exitCode: 137, reason: 'OOMKilled' } };
    await node.report(request.pod, 'Running', { restartCount: 1, state: { running: {} }, lastState });
    await request.reaches({ phase: 'Failed', reason: 'OOMKilled' });
    expect(agent.counts.runs).toBe(1);
  });

  test('shows why its pod does not start, and fails with that at its timeout', async () => {
    const request = await team.ask('unpulled', jobOf({ execution: { timeoutSeconds: 15 } }));
    const waiting = { reason: 'ImagePullBackOff', message: 'manifest unknown' };
    await node.report(await request.newPod(), 'Pending', { state: { waiting } });
    const cause = { reason: waiting.reason, message: expect.stringContaining(waiting.message) };
    await request.reaches({ phase: 'Materializing', ...cause });
    await request.reaches({ phase: 'Failed', ...cause, execution: { phase: 'TimedOut' }, ...CLEANED_UP });
  });

  describe("has timed out when its Job's own deadline comes a little early", () => {
    const execution = { timeoutSeconds: 20 };
    async function hurry(request: Followed): Promise<void> {
      const [job] = await request.own(api.jobs);
      await admin.patch(api.jobs, job?.metadata ?? request, { spec: { activeDeadlineSeconds: 17 } });
    }

    test('and keeps the cause', async () => {
      const request = await team.ask('early-unpulled', jobOf({ execution }));
      const waiting = { reason: 'ImagePullBackOff' };
      await node.report(await request.newPod(), 'Pending', { state: { waiting } });
      await hurry(request);
      expect(await request.reaches({ phase: 'Failed' })).toMatchObject({
        ...waiting,
        execution: { phase: 'TimedOut' },
      });
    });

    test('while an agent has the task', async (context) => {
      const agent = await localAgent(context);
      const spec = agent.task('slow 600000', { agent: { workloadType: 'job' }, execution });
      const request = await running('early-sent', spec);
      await hurry(request);
      expect((await request.reaches({ phase: 'Failed' })).execution).toMatchObject({ phase: 'TimedOut' });
    });
  });

  test('keeps a large result after cleanup, until its request is deleted', async (context) => {
    const agent = await localAgent(context);
    const request = await team.ask(
      'large',
      agent.task('echo añb', { execution: { resultSizeLimitBytes: 2 } }),
    );
    await node.run(await request.newPod());
    const { artifactRef } = await request.reaches({
      result: { content: 'a', truncated: true },
      ...CLEANED_UP,
    });
    expect(await request.own(api.configMaps)).toMatchObject([
      { metadata: { name: artifactRef?.name }, data: { result: 'añb' } },
    ]);
    await admin.delete(api.requests, request, { propagation: 'Orphan' });
    await request.gone();
    await leavesNothing(request);
  });
});

describe.concurrent('cleanup', () => {
  test('under retain keeps the objects of a subagent, but not its pod', async (context) => {
    const agent = await localAgent(context);
    const request = await team.ask('kept', agent.task('echo done', { cleanup: { policy: 'retain' } }));
    await node.run(await request.newPod());
    const { materialization } = await request.reaches({ phase: 'Completed', ...CLEANED_UP });
    expect(materialization?.cleanup?.cleanedUpResources).toEqual([]);
    expect(await request.own(api.deployments)).toMatchObject([{ spec: { replicas: 0 } }]);
    await eventually(async () => expect(await request.pods()).toEqual([]));
  });

  test.each([
    [0, 1],
    [1, 0],
  ])('under deleteOnFailure leaves, after exit status %i, %i Jobs and pods', async (code, left) => {
    const request = await team.ask(`exit-${code}`, jobOf({ cleanup: { policy: 'deleteOnFailure' } }));
    await node.exit(await request.newPod(), code);
    await request.reaches(CLEANED_UP);
    expect(await request.own(api.jobs)).toHaveLength(left);
    await eventually(async () => expect(await request.pods()).toHaveLength(left));
  });

  test('deletes a request after its time to live, only if its name was generated', async () => {
    const spec = jobOf({ cleanup: { ttlSecondsAfterFinished: 1 } });
    const named = await team.ask('named', spec);
    await node.exit(await named.newPod());
    await named.reaches(CLEANED_UP);
    const generated = await team.ask({ generateName: 'passing-' }, spec);
    await node.exit(await generated.newPod());
    await generated.gone();
    expect(await named.status()).toMatchObject({ phase: 'Completed' });
  });

  test('on cancellation keeps only data, and the NetworkPolicy until the pod has stopped', async () => {
    const request = await running(
      'cancelled',
      specOf({ materialization: { persistentStorage: { enabled: true } } }),
    );
    const hold = (finalizers: string[]) =>
      admin.patch(api.pods, request.pod.metadata, { metadata: { finalizers } });
    await hold(['example.com/slow-to-stop']);
    await request.cancel('no longer needed');
    await request.reaches({
      phase: 'Cancelled',
      message: 'Cancelled: no longer needed',
      observedGeneration: 2,
    });
    await eventually(async () => expect((await request.pods())[0]?.metadata.deletionTimestamp).toBeDefined());
    expect(await request.own(api.networkPolicies)).toHaveLength(1);

    await hold([]);
    const { materialization } = await request.reaches(CLEANED_UP);
    expect(kinds(materialization?.cleanup?.preservedResources)).toEqual(['PersistentVolumeClaim']);
    expect(await request.own(api.networkPolicies)).toEqual([]);
  });

  test.each(['Background', 'Orphan'] as const)(
    'takes the %s deletion of a Job as cancellation',
    async (propagation) => {
      const request = await running(`job-${propagation.toLowerCase()}`, jobOf());
      const name = request.first.generatedAgent?.name ?? '';
      await admin.delete(api.jobs, { namespace: team.namespace, name }, { propagation });
      await request.reaches({
        phase: 'Cancelled',
        reason: 'WorkloadDeleted',
        execution: { phase: 'Cancelled' },
      });
      await leavesNothing(request);
    },
  );

  test.each(['Background', 'Foreground', 'Orphan'] as const)(
    'leaves nothing after %s deletion',
    async (propagation) => {
      const request = await running(propagation.toLowerCase(), specOf());
      await admin.delete(api.requests, request, { propagation });
      await request.gone();
      await leavesNothing(request);
      await audited(request, [{ event: 'start' }, { event: 'end', phase: 'Cancelled' }]);
    },
  );

  test('lets a namespace be deleted, with its policy and its running agents', async () => {
    const doomed = await tenant(cluster);
    const request = await running('doomed', jobOf(), doomed);
    await admin.delete(api.namespaces, { name: doomed.namespace });
    await request.gone();
    await eventually(async () =>
      expect(await admin.get(api.namespaces, { name: doomed.namespace })).toBeUndefined(),
    );
  });

  test('neither adopts nor deletes an object that has the name of one of its own', async () => {
    const metadata = { namespace: team.namespace, name: 'dyn-taken' };
    const theirs = await admin.create(api.services, { metadata, spec: { ports: [{ port: 1 }] } });
    const request = await team.ask('taken', specOf());
    await request.reaches({
      phase: 'Failed',
      reason: 'NameConflict',
      materialization: { phase: 'PartiallyCreated', cleanup: { errors: [] } },
    });
    await admin.delete(api.requests, request);
    await request.gone();
    await leavesNothing(request);
    expect(await admin.get(api.services, metadata)).toEqual(theirs);
  });
});

describe.concurrent('a request waits', () => {
  test("for a place under the namespace's maxConcurrent, in order", async () => {
    const { ask } = await tenant(cluster, { limits: { maxConcurrent: 2 } });
    const burst = await Promise.all(['a', 'b', 'c', 'd', 'e'].map((name) => ask(name, jobOf())));
    const withReason = async (reason: string) => {
      const reasons = await Promise.all(burst.map(async (each) => (await each.status()).reason));
      return burst.filter((_, index) => reasons[index] === reason);
    };
    await eventually(async () =>
      expect([await withReason('Starting'), await withReason('Queued')]).toMatchObject([
        { length: 2 },
        { length: 3 },
      ]),
    );
    const last = await ask('0-last', jobOf());
    await last.reaches({ phase: 'Admitted', reason: 'Queued' });

    await (await withReason('Starting'))[0]?.cancel();
    await eventually(async () => expect(await withReason('Queued')).toHaveLength(2));
    expect(await last.status()).toMatchObject({ reason: 'Queued' });
    expect(await last.objects()).toEqual([]);
  });

  test('in the queue no longer than its timeout', async () => {
    const { ask } = await tenant(cluster, { limits: { maxConcurrent: 1 } });
    await (await ask('first', jobOf())).reaches(MATERIALIZED);
    const late = await ask('late', jobOf({ execution: { timeoutSeconds: 1 } }));
    await late.reaches({ phase: 'Failed', reason: 'QueueTimeout' });
    expect(await late.objects()).toEqual([]);
  });

  test('for a ResourceQuota to allow its Job, and then goes on', async () => {
    const { ask, namespace } = await tenant(cluster);
    const metadata = { namespace, name: 'jobs' };
    await admin.create(resourceQuotas, { metadata, spec: { hard: { 'count/jobs.batch': '0' } } });
    await eventually(async () =>
      expect((await admin.get(resourceQuotas, metadata))?.status).toHaveProperty('used'),
    );
    const request = await ask('waits', jobOf());
    await request.reaches({ reason: 'QuotaExceeded', materialization: { phase: 'PartiallyCreated' } });
    await admin.delete(resourceQuotas, metadata);
    await node.exit(await request.newPod());
    await request.reaches({ phase: 'Completed' });
  });
});

test.concurrent('no agent starts under a NetworkPolicy that opens the outside world', async () => {
  const { ask, namespace } = await tenant(cluster);
  const spec = { podSelector: {}, policyTypes: ['Egress'], egress: [{}] };
  await admin.create(api.networkPolicies, { metadata: { namespace, name: 'allow-all' }, spec });
  const request = await ask('open', specOf());
  await request.reaches({
    phase: 'Failed',
    reason: 'NetworkPolicyConflict',
    message: expect.stringContaining('allow-all'),
  });
  expect(await request.objects()).toEqual([]);
});

test('the metrics count requests by phase, and nothing above made the reconciler fail', async () => {
  const metrics = await (await fetch(`${cluster.reconciler.healthUrl}/metrics`)).text();
  const completed = (await admin.list<{ status?: { phase?: string } }>({ resource: api.requests })).filter(
    ({ status }) => status?.phase === 'Completed',
  );
  expect(metrics).toContain(`remit_requests{phase="Completed"} ${completed.length}\n`);
  expect(metrics).toContain('remit_reconciler_leader 1\n');
  expect(metrics).toMatch(/remit_reconciler_queue_depth \d/);
  expect(cluster.reconciler.log()).not.toContain('will try again');
});
