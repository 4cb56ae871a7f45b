import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { type EventEmitter, once } from 'node:events';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

/**
 * A free loopback port below the range that the system picks from. One that the system picked could go to an
 * outgoing connection before its server has started, or while it restarts.
 *
 * This process keeps the UDP port of the same number, so that no caller, in any process, is given it too.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_300, 32_000);
    const claim = createSocket('udp4').bind(port, LOOPBACK).unref();
    const probe = createServer().listen(port, LOOPBACK);
    const free = (await Promise.all([claim, probe].map(listens))).every(Boolean);
    await new Promise((resolve) => probe.close(resolve));
    if (free) return port;
    claim.close();
  }
}

const listens = (socket: EventEmitter): Promise<boolean> =>
  once(socket, 'listening').then(
    () => true,
    (error: unknown) => {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return false;
      throw error;
    },
  );
