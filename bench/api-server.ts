// Real creates through kube-apiserver: with Remit, and with two webhooks that do nothing in its place.
import assert from 'node:assert/strict';
import { requests } from '../src/api/resources.ts';
import { until } from '../src/dev/until.ts';
import { webhookConfigurations } from '../src/install/webhooks.ts';
import type { TestCluster } from '../test/support/cluster.ts';
import { type Measure, ratio } from './harness/measure.ts';
import { assertStamped } from './harness/reviews.ts';
import { inParallel, interleave, range } from './harness/rounds.ts';
import { sample } from './harness/samples.ts';
import { cpuMicroseconds, pidOf } from './harness/usage.ts';
import { startFloor } from './peers/start.ts';

const CREATES = 400;

export const measure: Measure = async function* (stage) {
  const [guarded, open] = await Promise.all([
    stage.cluster(['team']),
    stage.cluster(['team'], { servers: [] }),
  ]);
  const floor = await startFloor(stage, open);
  const caBundle = btoa(floor.ca);
  await open.apply(...webhookConfigurations('remit-system', (path) => ({ url: floor.url + path, caBundle })));
  await until('the API server to call both idle webhooks', async () => {
    await open.admin.create(requests, sample('team').object, { dryRun: true });
    const metrics = await (await open.admin.stream({ path: '/metrics' })).setEncoding('utf8').toArray();
    return metrics.join('').match(/^apiserver_admission_webhook_request_total.*code="200"/gm)?.length === 2;
  });

  const round = (cluster: TestCluster) => async () => {
    const apiServer = pidOf(cluster, cluster.apiServer);
    const samples = range(CREATES).map(() => sample('team'));
    const [since, cpuBefore] = [performance.now(), cpuMicroseconds(apiServer)];
    await inParallel(16, samples, async (each) => {
      const stored = await cluster.admin.create(requests, each.object);
      if (cluster === guarded) assertStamped(stored, each);
      else assert.deepEqual(stored.spec, each.object.spec);
    });
    const seconds = (performance.now() - since) / 1000;
    return { rate: CREATES / seconds, cpu: (cpuMicroseconds(apiServer) - cpuBefore) / CREATES };
  };
  const { remit, idle } = await interleave(
    { rounds: 7, warmUp: 5 },
    { remit: round(guarded), idle: round(open) },
  );

  yield ratio('Creates a second, to two idle webhooks', remit.rate, idle.rate, '/s', { atLeast: 0.85 });
  yield ratio("kube-apiserver's CPU per create, to two idle webhooks", remit.cpu, idle.cpu, 'µs');
};
