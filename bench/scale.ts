// A cluster with 1,000 namespaces of policies and 10,000 finished requests, beside a small one.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { namespacePolicies, requests } from '../src/api/resources.ts';
import { until } from '../src/dev/until.ts';
import { REMIT, type TestCluster } from '../test/support/cluster.ts';
import { run } from '../test/support/run.ts';
import { callsDuring, WRITES } from './harness/api-calls.ts';
import { finishedStatus, storeFinished } from './harness/history.ts';
import { amount, type Measure, ratio } from './harness/measure.ts';
import { createAll } from './harness/reviews.ts';
import { interleave, range, timed } from './harness/rounds.ts';
import { sample } from './harness/samples.ts';
import { teams, webhookOf } from './harness/stage.ts';
import { peakMiB, pidOf } from './harness/usage.ts';

const FEW = teams(1);
const MANY = teams(1000);

export const measure: Measure = async function* (stage) {
  const [small, large] = await Promise.all([stage.cluster(FEW), stage.cluster(MANY)]);
  const finished = await finishedStatus(small, 'team-0');
  await storeFinished(large, MANY, 10, finished);

  yield* webhooks(small, large);
  await storeFinished(small, FEW, 1000, finished);
  yield* audits(small, large);
  yield* idleReconciler(large);
};

async function* webhooks(small: TestCluster, large: TestCluster) {
  await Promise.all([small.webhook.restart(), large.webhook.restart()]);
  const round = (cluster: TestCluster, namespaces: string[]) => () =>
    createAll(
      webhookOf(cluster),
      range(1000 / namespaces.length).flatMap(() => namespaces.map((name) => sample(name))),
      50,
    );
  const { few, many } = await interleave(
    { rounds: 11, warmUp: 10 },
    { few: round(small, FEW), many: round(large, MANY) },
  );
  yield ratio('Webhook CPU per create, to one namespace', many.cpu, few.cpu, 'µs', { atMost: 1.2 });
  yield amount("Webhook's peak memory", peakMiB(webhookOf(large).pid), 'MiB', { atMost: 250 });
}

async function* audits(small: TestCluster, large: TestCluster) {
  const audit =
    ({ kubeconfig }: TestCluster, count: number) =>
    () =>
      timed(async () => {
        const table = await run(process.execPath, [REMIT, 'audit', '-A', `--kubeconfig=${kubeconfig}`]);
        assert.equal(table.match(/ Completed/g)?.length, count);
      });
  const { few, many } = await interleave(
    { rounds: 3, warmUp: 0 },
    { few: audit(small, 1000), many: audit(large, 10_000) },
  );
  yield ratio('remit audit of 10,000 requests, to 1,000', many.ms, few.ms, 'ms', { atMost: 10 });
}

async function* idleReconciler(cluster: TestCluster) {
  const { admin, reconciler } = cluster;
  // Its first start writes a Ready condition on each policy.
  await reconciler.start();
  await until('every policy to be reported on', async () =>
    (await admin.list({ resource: namespacePolicies })).every(({ status }) => status),
  );

  const { ready, list } = await interleave(
    { rounds: 3, warmUp: 0 },
    {
      ready: () => reconciler.stop().then(() => timed(reconciler.start)),
      list: () => timed(async () => assert.equal((await admin.list({ resource: requests })).length, 10_000)),
    },
  );
  yield ratio("Reconciler's time to ready, to one list", ready.ms, list.ms, 'ms', { atMost: 3 });

  await reconciler.stop();
  const writes = await callsDuring(admin, () => reconciler.start().then(() => sleep(12_000)), WRITES);
  assert.match(await (await fetch(`${reconciler.healthUrl}/metrics`)).text(), /^remit_reconciler_leader 1$/m);
  yield amount('Its writes, from its start until 12 s after', writes, 'calls', { atMost: 0 });
  yield amount('Its peak memory', peakMiB(pidOf(cluster, reconciler)), 'MiB', { atMost: 400 });
}
