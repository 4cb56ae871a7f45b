import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

const handedOut = new Set<number>();

/**
 * A free loopback port below the range that the system picks from. One that the system picked could go to an
 * outgoing connection before its server has started, or while it restarts.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_300, 32_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const free = await new Promise<boolean>((resolve, reject) => {
      const server = createServer().listen(port, LOOPBACK, () => server.close(() => resolve(true)));
      server.on('error', (error: NodeJS.ErrnoException) =>
        error.code === 'EADDRINUSE' ? resolve(false) : reject(error),
      );
    });
    if (free) return port;
  }
}
