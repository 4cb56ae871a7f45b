import { Counter, Histogram, type Registry } from '@prometheus-io/client';
import type { AuditRecord } from '../api/log.ts';
import type { Webhook } from './route.ts';

/** Every label takes its values from a fixed set, never from a request. */
export function admissionMetrics(registry: Registry) {
  const registers = [registry];
  const decisions = new Counter({
    name: 'remit_decisions_total',
    help: 'Creates by outcome, and for a refusal its first reason.',
    labelNames: ['outcome', 'reason'],
    registers,
  });
  const drops = new Counter({
    name: 'remit_dropped_items_total',
    help: 'Items dropped from admitted requests.',
    labelNames: ['kind', 'by'],
    registers,
  });
  const latency = new Histogram({
    name: 'remit_review_duration_seconds',
    help: 'The time to answer an admission review.',
    labelNames: ['webhook'],
    buckets: [0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 1, 5],
    registers,
  });
  return {
    observe: (webhook: Webhook, seconds: number) => latency.observe({ webhook }, seconds),
    count(record: AuditRecord): void {
      if (record.event !== 'admission') return;
      const { allowed, dropped, refusals } = record;
      const outcome = !allowed ? 'refused' : dropped.length > 0 ? 'narrowed' : 'admitted';
      decisions.inc({ outcome, reason: refusals[0]?.reason ?? '' });
      if (allowed) for (const { kind, by } of dropped) drops.inc({ kind, by });
    },
  };
}
