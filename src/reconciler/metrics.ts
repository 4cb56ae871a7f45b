import { Counter, Gauge, type Registry } from '@prometheus-io/client';
import { Phase } from '../api/status.ts';
import type { RequestCache } from './request-cache.ts';
import type { WorkQueue } from './work-queue.ts';

/** `queue` gives the leader's queue of requests, and nothing on a standby. */
export function measure(
  metrics: Registry,
  requests: RequestCache,
  queue: () => WorkQueue | undefined,
): { errors: Counter } {
  const registers = [metrics];
  new Gauge({
    name: 'remit_reconciler_leader',
    help: 'Whether this replica is the leader.',
    registers,
    collect() {
      this.set(queue() ? 1 : 0);
    },
  });
  new Gauge({
    name: 'remit_reconciler_queue_depth',
    help: 'Requests that wait for a worker.',
    registers,
    collect() {
      this.set(queue()?.depth() ?? 0);
    },
  });
  new Gauge({
    name: 'remit_requests',
    help: 'Stored requests, by phase.',
    labelNames: ['phase'],
    registers,
    collect() {
      for (const phase of Phase.options) this.set({ phase }, 0);
      for (const { phase } of requests.entries()) this.inc({ phase });
    },
  });
  const help = 'Pieces of work that failed, and will be tried again.';
  return { errors: new Counter({ name: 'remit_reconciler_errors_total', help, registers }) };
}
