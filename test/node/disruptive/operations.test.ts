import { expect, test } from 'vitest';
import { type Component, componentName, DEFAULT_SYSTEM_NAMESPACE } from '../../../src/api/names.ts';
import { type KubeObject, leases, pods, requests } from '../../../src/api/resources.ts';
import { shellTask, useNode } from '../../support/node.ts';
import { startLoad } from '../../support/node/load.ts';
import { installRemit, webhookAnswers } from '../../support/node/release.ts';
import { run } from '../../support/run.ts';

interface Pod extends KubeObject {
  status: {
    containerStatuses?: { name: string; containerID: string; restartCount: number; ready: boolean }[];
  };
}

const node = useNode();
const namespace = DEFAULT_SYSTEM_NAMESPACE;
const COMPONENTS = ['webhook', 'reconciler', 'gateway'] as const;
const UNDISTURBED = { failedCreates: [], unfinished: [] };

const kubectl = (...args: string[]) => run('kubectl', ['-n', namespace, ...args]);

async function podsOf(component: Component): Promise<Pod[]> {
  const labelSelector = `app.kubernetes.io/name=${componentName(component)}`;
  return node.admin.list<Pod>({ resource: pods, namespace, labelSelector });
}

/** Restarts the components' pods, and waits until the old ones are gone. */
async function restart(...components: Component[]): Promise<void> {
  const old = (await Promise.all(components.map(podsOf)))
    .flat()
    .map(({ metadata }) => `pod/${metadata.name}`);
  const deployments = components.map((component) => `deployment/${componentName(component)}`);
  await kubectl('rollout', 'restart', ...deployments);
  for (const deployment of deployments) await kubectl('rollout', 'status', deployment, '--timeout=120s');
  await kubectl('wait', '--for=delete', ...old, '--timeout=60s');
}

/** The name of the pod that holds the reconciler's Lease. */
async function leader(): Promise<string | undefined> {
  const at = { namespace, name: componentName('reconciler') };
  const lease = await node.admin.get<{ spec: { holderIdentity?: string } }>(leases, at);
  return lease?.spec.holderIdentity?.split('_')[0];
}

test('a rolling restart of every server fails no create, and every task runs once', async () => {
  const load = await startLoad(node);
  const held = await load.holdTask();

  await restart(...COMPONENTS);
  held.release();

  expect(await load.finish()).toEqual(UNDISTURBED);
});

test('repeated upgrades change neither the authority, the caBundles nor the keys', async () => {
  const read = async () => ({
    secrets: await kubectl(
      ...['get', 'secret', 'remit-webhook-ca', 'remit-webhook-tls', 'remit-stamp-keys', 'remit-token-keys'],
      '-o=jsonpath={.items[*].metadata.resourceVersion}',
    ),
    publicKeys: await kubectl('get', 'configmap/remit-stamp-keys', '-o=jsonpath={.data}'),
    caBundles: await kubectl(
      ...['get', 'mutatingwebhookconfiguration/remit', 'validatingwebhookconfiguration/remit'],
      '-o=jsonpath={.items[*].webhooks[*].clientConfig.caBundle}',
    ),
  });
  const before = await read();
  expect(Buffer.from(before.caBundles, 'base64').toString()).toContain('BEGIN CERTIFICATE');
  const load = await startLoad(node);

  await installRemit();
  await installRemit();

  expect(await read()).toEqual(before);
  expect(await load.finish()).toEqual(UNDISTURBED);
});

test('a standby reconciler finishes the task that its leader began', async () => {
  await installRemit({ 'reconciler.replicas': 2 });
  const load = await startLoad(node);
  const held = await load.holdTask();
  const first = await leader();
  const replicas = (await podsOf('reconciler')).map(({ metadata }) => metadata.name);
  expect(replicas).toContain(first);

  // Scaling down removes the pod that is marked as cheapest to lose.
  await kubectl('annotate', `pod/${String(first)}`, 'controller.kubernetes.io/pod-deletion-cost=-1');
  await installRemit();
  await expect.poll(leader).toBe(replicas.find((name) => name !== first));
  held.release();

  expect(await load.finish()).toEqual(UNDISTURBED);
});

test('after SIGKILL of every process, nothing was wrongly admitted, run twice or lost', async () => {
  const load = await startLoad(node);
  const held = await load.holdTask();
  const containers = async () =>
    (await Promise.all(COMPONENTS.map(podsOf)))
      .flat()
      .flatMap(({ metadata, status }) =>
        metadata.deletionTimestamp ? [] : (status.containerStatuses ?? []),
      );
  const before = await containers();
  expect(new Set(before.map(({ name }) => name))).toEqual(new Set(COMPONENTS));

  for (const { containerID } of before) {
    await run('ctr', ['tasks', 'kill', '--signal=SIGKILL', containerID.replace('containerd://', '')]);
  }
  held.release();
  await expect
    .poll(containers)
    .toMatchObject(before.map(({ restartCount }) => ({ restartCount: restartCount + 1, ready: true })));
  await webhookAnswers();

  const { failedCreates, unfinished } = await load.finish();
  expect(failedCreates).not.toEqual([]);
  expect(failedCreates.filter((message) => !message.includes('failed calling webhook'))).toEqual([]);
  // Only a task that was being started at that very moment can be in doubt.
  expect(unfinished.filter(({ name, reason }) => name === 'held' || reason !== 'OutcomeUnknown')).toEqual([]);
});

test("while the webhook is down creates fail, but Remit's pods start and requests can be cancelled", async () => {
  const team = await node.team();
  const running = await node.submit(team, shellTask('trap exit TERM; sleep 600 & wait'));
  await node.waitFor(running, 'Running');

  await kubectl('scale', 'deployment/remit-webhook', '--replicas=0');
  await expect.poll(() => podsOf('webhook')).toEqual([]);
  await expect(node.submit(team, shellTask('true'))).rejects.toThrow('failed calling webhook');

  await restart('reconciler', 'gateway');
  await node.as('alice').patch(requests, running.metadata, { spec: { cancellation: { requested: true } } });
  await node.waitFor(running, 'Cancelled');

  await kubectl('scale', 'deployment/remit-webhook', '--replicas=2');
  await kubectl('rollout', 'status', 'deployment/remit-webhook', '--timeout=120s');
  await webhookAnswers();
  await node.waitFor(await node.submit(team, shellTask('true')), 'Completed');
});
