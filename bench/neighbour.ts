// One tenant floods a replica with the costliest policy and request allowed. A neighbour sends the same steady
// stream to that replica and to a quiet one, at the same time.
import { setTimeout as sleep } from 'node:timers/promises';
import type { PolicySpec } from '../src/api/policy.ts';
import { namespacePolicies } from '../src/api/resources.ts';
import { type Connection, openConnection } from './harness/connection.ts';
import { amount, type Measure, ratio } from './harness/measure.ts';
import { createAll, mutated, responseIn, reviewOf, type Webhook } from './harness/reviews.ts';
import { interleave, quantile, range } from './harness/rounds.ts';
import { largeSample, sample } from './harness/samples.ts';
import { webhookOf } from './harness/stage.ts';

const FLOOD_CONNECTIONS = 16;
const PACE_MS = 5;
const SECONDS = { onset: 8, steady: 30 };

/** It spends nearly all of a namespace's steps, on the slowest kind of step. */
const COSTLY: PolicySpec = {
  require: range(4).map((index) => ({
    name: `burn-${index}`,
    expression: `[${range(40).join()}].all(a, [${range(40).join()}].all(b, a + b >= 0))`,
  })),
};

export const measure: Measure = async function* (stage) {
  const cluster = await stage.cluster(['neighbour', 'noisy'], {
    async seed({ admin }) {
      const create = (name: string, spec: PolicySpec) =>
        admin.create(namespacePolicies, { metadata: { namespace: 'noisy', name }, spec });
      await create('costly', COSTLY);
      // Each policy in audit mode costs one more decision, and four are tried.
      for (const index of range(4)) await create(`trial-${index}`, { enforcement: 'audit' });
    },
  });
  const replica = await cluster.replica('webhook');
  await replica.start();
  const [quiet, flooded] = [webhookOf(cluster), webhookOf(cluster, replica)];
  // Before the neighbour is heard from, so nothing is held back.
  const { alone } = await interleave(
    { rounds: 3 },
    {
      alone: () =>
        createAll(
          flooded,
          range(5).map(() => largeSample('noisy')),
          1,
        ),
    },
  );
  yield amount('CPU for the costliest create', alone.cpu / 1000, 'ms');
  for (const webhook of range(8).flatMap(() => [quiet, flooded]))
    await createAll(
      webhook,
      range(1000).map(() => sample('neighbour')),
      8,
    );

  const latencies = (seconds: number) => Promise.all([stream(quiet, seconds), stream(flooded, seconds)]);
  const over = new AbortController();
  const flooding = Promise.all(range(FLOOD_CONNECTIONS).map(() => flood(flooded, over.signal)));
  const [, [calm, disturbed]] = await Promise.all([
    flooding,
    latencies(SECONDS.onset)
      .then(() => latencies(SECONDS.steady))
      .finally(() => over.abort()),
  ]);
  yield ratio(
    "A neighbour's p99 during a flood, to a quiet replica",
    quantile(disturbed, 0.99),
    quantile(calm, 0.99),
    'ms',
    { atMost: 3 },
  );
  yield ratio('Its slowest review', Math.max(...disturbed), Math.max(...calm), 'ms');
};

async function flood(webhook: Webhook, signal: AbortSignal): Promise<void> {
  const costly = largeSample('noisy');
  const message = reviewOf('mutate', webhook, costly.user, costly.object);
  const { send, close } = await openConnection(webhook.url, webhook.ca);
  while (!signal.aborted) {
    const answer = await send(message);
    if (responseIn(answer).status?.code !== 429) mutated(webhook, costly, answer);
  }
  close();
}

/** Sends on time whether or not earlier reviews are answered, so that a stall counts for every review that meets it. */
async function stream(webhook: Webhook, seconds: number): Promise<number[]> {
  const open = () => openConnection(webhook.url, webhook.ca);
  const idle: Connection[] = await Promise.all(range(32).map(open));
  async function review(): Promise<number> {
    const connection = idle.pop() ?? (await open());
    const ordinary = sample('neighbour');
    const answer = await connection.send(reviewOf('mutate', webhook, ordinary.user, ordinary.object));
    idle.push(connection);
    mutated(webhook, ordinary, answer);
    return answer.ms;
  }
  const latencies = await Promise.all(
    range((seconds * 1000) / PACE_MS).map((index) => sleep(index * PACE_MS).then(review)),
  );
  for (const { close } of idle) close();
  return latencies;
}
