// The webhook alone, beside Pepr doing the same job and a server that does nothing.
import { type Measure, ratio } from './harness/measure.ts';
import { createAll, type Webhook } from './harness/reviews.ts';
import { interleave, range } from './harness/rounds.ts';
import { sample } from './harness/samples.ts';
import { webhookOf } from './harness/stage.ts';
import { peakMiB } from './harness/usage.ts';
import { startFloor, startPepr } from './peers/start.ts';

export const measure: Measure = async function* (stage) {
  const cluster = await stage.cluster(['team']);
  const servers = {
    remit: webhookOf(cluster),
    pepr: await startPepr(stage, cluster),
    floor: await startFloor(stage, cluster),
  };
  const round = (server: Webhook) => () =>
    createAll(
      server,
      range(1000).map(() => sample('team')),
      50,
    );
  const { remit, pepr, floor } = await interleave(
    { rounds: 15, warmUp: 10 },
    { remit: round(servers.remit), pepr: round(servers.pepr), floor: round(servers.floor) },
  );

  const half = { atMost: 0.5 };
  yield ratio('CPU per create, to Pepr', remit.cpu, pepr.cpu, 'µs', half);
  yield ratio('p99 at 50 connections, to Pepr', remit.p99, pepr.p99, 'ms', half);
  yield ratio('Peak memory, to Pepr', peakMiB(servers.remit.pid), peakMiB(servers.pepr.pid), 'MiB', half);
  yield ratio('CPU per create, to bare fastify', remit.cpu, floor.cpu, 'µs');
  yield ratio('p99 at 50 connections, to bare fastify', remit.p99, floor.p99, 'ms');
  yield ratio('Peak memory, to bare fastify', peakMiB(servers.remit.pid), peakMiB(servers.floor.pid), 'MiB');
};
