// Real creates through kube-apiserver: with Remit, and with two webhooks that decide nothing in its place.
import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { type KubeObject, requests } from '../src/api/resources.ts';
import { until } from '../src/dev/until.ts';
import { webhookConfigurations } from '../src/install/webhooks.ts';
import type { TestCluster } from '../test/support/cluster.ts';
import { openConnection } from './harness/connection.ts';
import { type Measure, ratio } from './harness/measure.ts';
import { assertStamped, responseIn, reviewOf, type Webhook } from './harness/reviews.ts';
import { inParallel, interleave, range } from './harness/rounds.ts';
import { type Sample, sample } from './harness/samples.ts';
import { type Stage, webhookOf } from './harness/stage.ts';
import { cpuMicroseconds, pidOf } from './harness/usage.ts';
import { startFloor } from './peers/start.ts';

const CREATES = 400;

async function patchFor({ user, object }: Sample, webhook: Webhook): Promise<string | undefined> {
  const { send, close } = await openConnection(webhook.url, webhook.ca);
  return responseIn(await send(reviewOf('mutate', webhook, user, object)).finally(close)).patch;
}

async function clusterWithFloor(stage: Stage, patch?: string): Promise<TestCluster> {
  const cluster = await stage.cluster(['team'], { servers: [] });
  const { url, ca } = await startFloor(stage, cluster, patch);
  await cluster.apply(
    ...webhookConfigurations('remit-system', (path) => ({ url: url + path, caBundle: btoa(ca) })),
  );
  await until('the API server to call both webhooks', async () => {
    await cluster.admin.create(requests, sample('team').object, { dryRun: true });
    const metrics = await text(await cluster.admin.stream({ path: '/metrics' }));
    return metrics.match(/^apiserver_admission_webhook_request_total.*code="200"/gm)?.length === 2;
  });
  return cluster;
}

const round = (cluster: TestCluster, check: (stored: KubeObject, sent: Sample) => void) => async () => {
  const apiServer = pidOf(cluster, cluster.apiServer);
  const samples = range(CREATES).map(() => sample('team'));
  const [since, cpuBefore] = [performance.now(), cpuMicroseconds(apiServer)];
  await inParallel(16, samples, async (each) =>
    check(await cluster.admin.create(requests, each.object), each),
  );
  const seconds = (performance.now() - since) / 1000;
  return { rate: CREATES / seconds, cpu: (cpuMicroseconds(apiServer) - cpuBefore) / CREATES };
};

export const measure: Measure = async function* (stage) {
  const guarded = await stage.cluster(['team']);
  // Repeating one of Remit's answers shows what applying and storing a stamp costs, whoever makes it.
  const once = sample('team');
  const repeating = await clusterWithFloor(stage, await patchFor(once, webhookOf(guarded)));
  const { remit, idle, fixed } = await interleave(
    { rounds: 7, warmUp: 5 },
    {
      remit: round(guarded, assertStamped),
      idle: round(await clusterWithFloor(stage), ({ spec }, { object }) =>
        assert.deepEqual(spec, object.spec),
      ),
      fixed: round(repeating, (stored) => assertStamped(stored, once)),
    },
  );

  yield ratio('Creates a second, to two idle webhooks', remit.rate, idle.rate, '/s', { atLeast: 0.85 });
  yield ratio('Creates a second, to webhooks that repeat one stamp', remit.rate, fixed.rate, '/s');
  yield ratio("kube-apiserver's CPU per create, to two idle webhooks", remit.cpu, idle.cpu, 'µs');
  yield ratio(
    "kube-apiserver's CPU per create, to webhooks that repeat one stamp",
    remit.cpu,
    fixed.cpu,
    'µs',
  );
};
