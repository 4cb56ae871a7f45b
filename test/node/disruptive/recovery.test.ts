import { expect, onTestFinished, test } from 'vitest';
import { ANNOTATION, componentName, DEFAULT_SYSTEM_NAMESPACE, LABEL } from '../../../src/api/names.ts';
import type { RequestSpec } from '../../../src/api/request.ts';
import { pods, requests } from '../../../src/api/resources.ts';
import { watch } from '../../../src/kube/watch.ts';
import { image, shellTask, useNode } from '../../support/node.ts';
import { run } from '../../support/run.ts';
import { CLEANED_UP, eventually, follow, type Followed, resourceQuotas } from '../../support/tenant.ts';

const node = useNode();
const { admin } = node;

const submit = async (namespace: string, name: string, spec: RequestSpec) =>
  follow(admin, await node.submit(namespace, spec, { name }));

/** Runs until `release` is called, whatever signal it gets. */
const HELD = shellTask('until [ -e /shared/go ]; do sleep 0.2; done; echo done');

async function release(request: Followed): Promise<void> {
  const [pod] = await request.pods();
  await run('kubectl', [
    'exec',
    '-n',
    request.namespace,
    pod?.metadata.name ?? '',
    '--',
    'touch',
    '/shared/go',
  ]);
}

const sent = (speaks: 'a2a-1.0' | 'acp', prompt: string): RequestSpec => ({
  mode: 'subagent',
  task: { prompt },
  agent: {
    image: { containerImage: image('agents') },
    protocol: speaks === 'acp' ? 'acp' : 'a2a',
    envVars: [{ name: 'SPEAKS', value: speaks }],
  },
});

async function limit(namespace: string, hard: Record<string, string>) {
  const metadata = { namespace, name: 'limit' };
  await admin.create(resourceQuotas, { metadata, spec: { hard } });
  await eventually(async () =>
    expect((await admin.get(resourceQuotas, metadata))?.status).toHaveProperty('used'),
  );
  return () => admin.delete(resourceQuotas, metadata);
}

async function killReconciler(): Promise<void> {
  const labelSelector = `${LABEL.name}=${componentName('reconciler')}`;
  type Server = { status: { containerStatuses: { containerID: string }[] } };
  for (const { status } of await admin.list<Server>({
    resource: pods,
    namespace: DEFAULT_SYSTEM_NAMESPACE,
    labelSelector,
  })) {
    const id = status.containerStatuses[0]?.containerID.replace('containerd://', '') ?? '';
    await run('ctr', ['tasks', 'kill', '--signal=SIGKILL', id]);
  }
}

/** Counts the pods that each request has ever had, without asking Remit. */
async function podCounter() {
  const owners = new Map<unknown, unknown>();
  const done = new AbortController();
  onTestFinished(() => done.abort());
  await watch(
    admin,
    { resource: pods, labelSelector: LABEL.dynamicAgent },
    {
      put: ({ metadata }) => owners.set(metadata.uid, metadata.annotations?.[ANNOTATION.requestUid]),
      remove: () => undefined,
    },
    { signal: done.signal, onError: () => undefined },
  ).synced;
  return ({ uid }: Followed) => [...owners.values()].filter((owner) => owner === uid).length;
}

test('a launch under a ResourceQuota waits with the reason, and then runs', async () => {
  const namespace = await node.team();
  await limit(namespace, { pods: '1' });
  const first = await submit(namespace, 'first', HELD);
  await first.reaches({ phase: 'Running' });
  const second = await submit(namespace, 'second', shellTask('echo second'));
  await second.reaches({
    phase: 'Materializing',
    reason: 'QuotaExceeded',
    message: expect.stringContaining('pods=1'),
  });
  await release(first);
  await second.reaches({ phase: 'Completed', result: { content: 'second' } });
});

test('after SIGKILL with a request in every phase, each ends, none has run twice and nothing is left', async () => {
  const podsEver = await podCounter();
  const [team, narrow, full] = await Promise.all([
    node.team({ team: { approvals: [{ name: 'writes', capabilities: ['*.write'] }] } }),
    node.team({ team: { limits: { maxConcurrent: 1 } } }),
    node.team(),
  ]);
  await node.grantApproval(team, 'bob');
  const liftQuota = await limit(full, { 'count/jobs.batch': '0' });
  const quick = shellTask('echo done');
  const TASK_RUNNING = { execution: { phase: 'Running' } };
  const at = async (state: object, ...args: Parameters<typeof submit>) => {
    const request = await submit(...args);
    await request.reaches(state);
    return request;
  };

  const [unapproved, partial, endsMeanwhile, outlasts, cancelled, deleted, acp] = await Promise.all([
    at({ reason: 'AwaitingApproval' }, team, 'unapproved', {
      ...quick,
      delegation: { requestedCapabilities: ['a.write'] },
    }),
    at({ materialization: { phase: 'PartiallyCreated' } }, full, 'partial', quick),
    at(TASK_RUNNING, narrow, 'ends-meanwhile', HELD),
    at(TASK_RUNNING, team, 'outlasts', HELD),
    at(TASK_RUNNING, team, 'cancelled', HELD),
    at(TASK_RUNNING, team, 'deleted', HELD),
    at(TASK_RUNNING, team, 'acp', sent('acp', 'slow 600000')),
  ]);
  const queued = await at({ reason: 'Queued' }, narrow, 'queued', quick);
  const a2a = await at(TASK_RUNNING, team, 'a2a', sent('a2a-1.0', 'slow 15000'));
  // Their pods take their whole grace to stop, so both are still being cleaned up.
  await admin.delete(requests, deleted);
  await cancelled.cancel();
  await cancelled.reaches({ phase: 'Cancelled' });

  await killReconciler();
  const unseen = await submit(team, 'unseen', quick);
  await node
    .as('bob')
    .patch(requests, unapproved, { metadata: { annotations: { [ANNOTATION.verdict]: 'approve' } } });
  await Promise.all([liftQuota(), release(endsMeanwhile)]);
  await unseen.reaches({ admitted: {} });
  await release(outlasts);

  const jobs = [unseen, unapproved, queued, partial, endsMeanwhile, outlasts];
  for (const job of jobs)
    await job.reaches({ phase: 'Completed', result: { content: 'done' }, ...CLEANED_UP });
  await a2a.reaches({ phase: 'Completed', result: { content: 'run 1' }, ...CLEANED_UP });
  await acp.reaches({ phase: 'Failed', reason: 'OutcomeUnknown', execution: { attempts: 1 }, ...CLEANED_UP });
  await cancelled.reaches(CLEANED_UP);
  await deleted.gone();

  for (const job of [...jobs, cancelled, deleted]) expect(podsEver(job), job.name).toBe(1);
  for (const request of [...jobs, cancelled, deleted, a2a, acp])
    await eventually(async () => expect(await request.objects()).toEqual([]));
});
