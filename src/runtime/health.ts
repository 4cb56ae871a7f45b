import { createServer, type Server } from 'node:http';
import type { Registry } from '@prometheus-io/client';
import { messageOf } from '../api/text.ts';

/** Probes and metrics, in plain HTTP on a port of their own. `obstacles` lists what keeps the process unready. */
export function healthServer(metrics: Registry, obstacles: () => string[]): Server {
  async function answer(path: string | undefined): Promise<[status: number, body: string]> {
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/metrics') return [200, await metrics.metrics()];
    if (path !== '/readyz') return [404, 'Try /healthz, /readyz or /metrics.\n'];
    const waiting = obstacles();
    return waiting.length === 0 ? [200, 'ok\n'] : [503, `not ready: ${waiting.join(', ')}\n`];
  }

  return createServer((request, response) => {
    void answer(request.url?.split('?')[0])
      .catch((error: unknown) => [500, messageOf(error)] as const)
      .then(([status, body]) =>
        response.writeHead(status, { 'content-type': metrics.contentType }).end(body),
      );
  });
}
