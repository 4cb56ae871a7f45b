import { hash } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { LOOPBACK } from '../../../src/dev/ports.ts';
import { tunnel } from '../../../src/gateway/tunnel.ts';

const REFUSING = '127.0.0.9';

/** A port, and the next connection to it. */
async function listener() {
  const server = createServer({ allowHalfOpen: true }).unref();
  await once(server.listen(0, LOOPBACK), 'listening');
  const accepted = once(server, 'connection').then(([socket]) => {
    server.close();
    return (socket as Socket).on('error', () => undefined);
  });
  return { port: (server.address() as AddressInfo).port, accepted };
}

/** Both ends of a tunnel, which carries nothing until `open` is called. `client` is the proxy's socket to the agent. */
async function dialled(addresses: readonly string[] = [LOOPBACK]) {
  const [proxy, site] = await Promise.all([listener(), listener()]);
  const agent = connect({ host: LOOPBACK, port: proxy.port, allowHalfOpen: true });
  const client = await proxy.accepted;
  const server = await tunnel(client, {
    host: 'site.localhost',
    port: site.port,
    lookup: (_, __, answer) =>
      process.nextTick(() =>
        answer(
          null,
          addresses.map((address) => ({ address, family: 4 })),
        ),
      ),
  });
  const host = await site.accepted;
  onTestFinished(() => [agent, client, host].forEach((socket) => socket.destroy()));
  return {
    agent: agent.on('error', () => undefined),
    client,
    host,
    open: () => {
      client.write('established');
      server.emit('connection', client);
    },
  };
}

/** Leaves the socket open for writing. */
async function received(socket: Socket, afterMs = 0): Promise<Buffer> {
  const chunks: Buffer[] = [];
  const read = () => socket.on('data', (chunk: Buffer) => chunks.push(chunk));
  await Promise.all([once(socket, 'end'), sleep(afterMs).then(read)]);
  return Buffer.concat(chunks);
}

const noise = (outputLength: number) =>
  hash('shake128', String(outputLength), { outputLength, outputEncoding: 'buffer' });

test('carries every byte both ways, in order, whoever sends first, ends first or reads late', async () => {
  const side = fc.record({
    bytes: fc.constantFrom(0, 1, 65_536, 65_537, 12_000_000),
    sendsAfterMs: fc.constantFrom(0, 20),
    readsAfterMs: fc.constantFrom(0, 60),
  });
  const addresses = fc.constantFrom([LOOPBACK], [REFUSING, LOOPBACK]);
  await fc.assert(
    fc.property(side, side, addresses, async (ofAgent, ofHost, tried) => {
      const { agent, client, host, open } = await dialled(tried);
      const [upload, download] = [noise(ofAgent.bytes), noise(ofHost.bytes)];
      const [atAgent, atHost] = await Promise.all([
        received(agent, ofAgent.readsAfterMs),
        received(host, ofHost.readsAfterMs),
        sleep(ofAgent.sendsAfterMs).then(() => agent.end(upload)),
        sleep(ofHost.sendsAfterMs).then(() => host.end(download)),
        sleep(10).then(open),
      ]);
      expect(atAgent.equals(Buffer.concat([Buffer.from('established'), download]))).toBe(true);
      expect(atHost.equals(upload)).toBe(true);
      await expect.poll(() => client.closed, { timeout: 30_000 }).toBe(true);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test.each([
  ['before it is open', false],
  ['after the agent has sent all', true],
])('lets go of the host when the client is cut off %s', async (_, isOpen) => {
  const { agent, client, host, open } = await dialled();
  if (isOpen) {
    open();
    agent.end();
    await received(host);
  }
  client.destroy();
  // Only a write can tell a closed connection from one that is half closed.
  await expect.poll(() => (host.write('more'), host.destroyed), { timeout: 30_000 }).toBe(true);
});

test.each([0, 50])('closes the client when the host resets, %i ms before it is open', async (early) => {
  const { client, host, open } = await dialled();
  host.resetAndDestroy();
  await sleep(early);
  open();
  await expect.poll(() => client.destroyed, { timeout: 30_000 }).toBe(true);
});
