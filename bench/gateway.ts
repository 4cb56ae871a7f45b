// What agents wait for: spawning, tokens and the egress proxy.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { connect, type Socket } from 'node:net';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { STAMPED } from '../src/api/names.ts';
import { requests } from '../src/api/resources.ts';
import { LOOPBACK } from '../src/dev/ports.ts';
import { agentsIn, BACKGROUND, IMAGE } from '../test/support/agents-at-gateway.ts';
import type { TestCluster } from '../test/support/cluster.ts';
import { serveHttp } from '../test/support/loopback.ts';
import { callsDuring } from './harness/api-calls.ts';
import { amount, type Measure, ratio } from './harness/measure.ts';
import { inParallel, interleave, range, timed } from './harness/rounds.ts';
import type { Stage } from './harness/stage.ts';
import { peakMiB, pidOf } from './harness/usage.ts';
import { startRelay } from './peers/start.ts';

const NO_CAPS = { maxCreationsPerSession: 1e6, maxCreationsPerHour: 1e6, maxConcurrent: 1e6 };
const WAITING_CALLS = 1000;
const DOWNLOAD_MIB = 512;

export const measure: Measure = async function* (stage) {
  const cluster = await stage.cluster([], { baseline: false, servers: ['webhook', 'reconciler', 'gateway'] });
  yield* enforcement(stage, cluster);
  // Or its peak memory would be that of the downloads.
  await cluster.gateway.restart();
  yield* spawning(cluster);
};

async function* spawning(cluster: TestCluster) {
  const { namespace, token } = await agentsIn(cluster).team({ spawn: NO_CAPS });
  // Its work on earlier spawns would be most of what is measured.
  await cluster.reconciler.stop();

  /** Plain JSON-RPC, since an MCP client's own work is not the gateway's. */
  async function send(input: object, _meta?: object): Promise<IncomingMessage> {
    const call = request(new URL('/mcp', cluster.gatewayUrl), {
      method: 'POST',
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
      },
    });
    call.end(
      JSON.stringify({
        jsonrpc: '2.0',
        id: 1,
        method: 'tools/call',
        params: { name: 'spawn_subagent', arguments: input, _meta },
      }),
    );
    const [response] = (await once(call, 'response')) as [IncomingMessage];
    return response.setEncoding('utf8');
  }

  async function spawned(input: object) {
    const text = (await (await send(input)).toArray()).join('');
    const { result } = JSON.parse(text.slice(text.indexOf('{'))) as {
      result?: { structuredContent: { requestName?: string; admitted?: { capabilities: string[] } } };
    };
    assert(result?.structuredContent.requestName, text);
    return result.structuredContent;
  }

  const planner = cluster.as(`system:serviceaccount:${namespace}:planner`);
  const delegation = (index: number) => ({ requestedCapabilities: [`tool-${index}`] });
  const perCall = (call: (index: number) => Promise<void>) => async () => ({
    ms: (await timed(() => inParallel(1, range(100), call))).ms / 100,
  });
  const { spawn, create } = await interleave(
    { rounds: 7, warmUp: 6 },
    {
      spawn: perCall(async (index) => {
        const { admitted } = await spawned({ ...BACKGROUND, delegation: delegation(index) });
        assert.deepEqual(admitted?.capabilities, [`tool-${index}`]);
      }),
      create: perCall(async (index) => {
        const agent = { ...BACKGROUND.agent, image: { containerImage: IMAGE } };
        const spec = { ...BACKGROUND, mode: 'subagent', agent, delegation: delegation(index) };
        const { metadata } = await planner.create(requests, {
          metadata: { namespace, generateName: 'direct-' },
          spec,
        });
        assert(metadata.annotations?.[STAMPED.scope]?.includes(`"tool-${index}"`));
      }),
    },
  );
  yield ratio('A background spawn, to a direct create', spawn.ms, create.ms, 'ms', { atMost: 2 });

  await inParallel(16, range(WAITING_CALLS), async (progressToken) => {
    const response = await send({ ...BACKGROUND, execution: {}, waitSeconds: 300 }, { progressToken });
    assert.match(String(await once(response, 'data')), /is Pending/);
  });
  const metrics = await (await fetch(`${cluster.gateway.healthUrl}/metrics`)).text();
  assert(metrics.includes(`remit_gateway_waiting_calls ${WAITING_CALLS}\n`));
  yield amount(
    "The gateway's peak memory, with 1,000 waiting calls",
    peakMiB(pidOf(cluster, cluster.gateway)),
    'MiB',
    { atMost: 250 },
  );
  // A gateway that shuts down answers its waiting calls.
  await cluster.gateway.stop();
}

async function* enforcement(stage: Stage, cluster: TestCluster) {
  const mebibyte = Buffer.alloc(2 ** 20, 'x');
  const { port } = await serveHttp(({ url = '' }, response) => {
    const count = Number(url.slice(1));
    response.setHeader('content-length', count * mebibyte.length);
    Readable.from(range(count).map(() => mebibyte)).pipe(response);
  });
  const target = `${LOOPBACK}:${port}`;
  const { team, launch } = agentsIn(cluster);
  const allow = [{ name: 'all', images: [IMAGE], capabilities: ['*'], egress: [target] }];
  const { namespace } = await team({ platform: { allow } });
  const { proxy, token } = await launch(namespace, {
    delegation: { requestedCapabilities: ['web.search'], requestedEgress: [target] },
  });

  async function getToken(): Promise<void> {
    const call = request(new URL('/token', cluster.gatewayUrl), {
      method: 'POST',
      headers: { authorization: `Bearer ${token}` },
    });
    const [response] = (await once(call.end(), 'response')) as [IncomingMessage];
    assert.equal(((await json(response)) as { scope?: string }).scope, 'web.search');
  }

  async function tunnel(): Promise<Socket> {
    const headers = { 'proxy-authorization': `Basic ${btoa(`${proxy.username}:${proxy.password}`)}` };
    const call = request({
      host: proxy.hostname,
      port: proxy.port,
      method: 'CONNECT',
      path: target,
      headers,
    });
    const [{ statusCode }, socket] = (await once(call.end(), 'connect')) as [IncomingMessage, Socket];
    assert.equal(statusCode, 200);
    return socket;
  }

  async function download(socket: Socket, mebibytes: number): Promise<{ rate: number }> {
    socket.write(`GET /${mebibytes} HTTP/1.1\r\nhost: ${target}\r\nconnection: close\r\n\r\n`);
    const { ms } = await timed(() => once(socket.resume(), 'end'));
    assert(socket.bytesRead > mebibytes * mebibyte.length);
    return { rate: mebibytes / (ms / 1000) };
  }

  const relay = await startRelay(stage, cluster, port);
  const { proxied, relayed } = await interleave(
    { rounds: 7 },
    {
      proxied: async () => download(await tunnel(), DOWNLOAD_MIB),
      relayed: () => download(connect(relay, LOOPBACK), DOWNLOAD_MIB),
    },
  );
  yield ratio('Throughput of the proxy, to a bare relay', proxied.rate, relayed.rate, 'MiB/s', {
    atLeast: 0.8,
  });

  await getToken();
  const none = { atMost: 0 };
  const callsFor = (work: () => Promise<unknown>) =>
    callsDuring(cluster.admin, () => inParallel(4, range(500), work));
  yield amount('API calls for 500 tokens', await callsFor(getToken), 'calls', none);
  yield amount(
    'API calls for 500 tunnels',
    await callsFor(async () => download(await tunnel(), 0)),
    'calls',
    none,
  );
}
