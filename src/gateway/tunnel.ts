import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { connect, type LookupFunction, type Socket } from 'node:net';
import { finished } from 'node:stream';
import { unreachable } from './denial.ts';

const CONNECT_MS = 10_000;
const BUFFER_BYTES = 64 * 1024;

interface Destination {
  host: string;
  port: number;
  lookup?: LookupFunction;
}

/**
 * Dials first, and gives proxy-chain a server to hand the client to. Its own tunnel has no deadline, reports no failure,
 * and leaves the far side open when the client is cut off.
 */
export async function tunnel(client: Socket, to: Destination): Promise<Server> {
  const far = dialFor(client, to);
  finished(client, (error) => error && far.destroy(error));
  try {
    await once(far, 'connect', { signal: AbortSignal.timeout(CONNECT_MS) });
  } catch {
    far.destroy();
    throw unreachable(`${to.host} does not accept a connection on port ${to.port}`);
  }
  return createServer()
    .removeAllListeners('connection')
    .on('connection', () => {
      finished(far, (error) => error && client.destroy());
      client.pipe(far);
      far.resume();
    });
}

/**
 * A paused connection that passes what it reads to `client`, through one buffer. With a new buffer for each read, as
 * `pipe` has, every 50 MiB of a download would cost a collection of the whole heap, caches and all.
 */
function dialFor(client: Socket, to: Destination): Socket {
  const buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
  function callback(length: number): boolean {
    client.write(buffer.subarray(0, length), () => far.resume());
    // Pauses, so that the buffer is not overwritten before it is sent.
    return false;
  }
  const far = connect({ ...to, allowHalfOpen: true, noDelay: true, onread: { buffer, callback } });
  return (
    far
      .on('end', () => client.end())
      // Until the client is handed over, an error would be uncaught.
      .on('error', () => undefined)
      .pause()
  );
}
