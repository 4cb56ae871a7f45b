import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { LedgerSpec } from '../../../src/api/ledger.ts';
import { HOUR_MS, SESSION_IDLE_MS } from '../../../src/policy/quota.ts';
import {
  charged,
  type Child,
  isEmpty,
  nextExpiry,
  pruned,
  released,
} from '../../../src/reconciler/ledger.ts';
import { NOW } from '../../support/world.ts';

const EMPTY: LedgerSpec = { namespace: 'team1', parent: 'lead', recent: [], active: [], sessions: [] };
const terms = {
  maxCreationsPerSession: 3,
  maxCreationsPerHour: 5,
  maxConcurrent: 2,
  resultSchemas: [],
  onComplete: [{ key: 'done', value: 1 }],
};
const child = (uid: string, session = 's'): Child => ({ uid, session, terms });

function counted(ledger: LedgerSpec, each: Child): LedgerSpec {
  const result = charged(ledger, each, NOW);
  if (Array.isArray(result)) throw new Error(result[0]?.message);
  return result;
}

test('whatever is repeated after a crash, each child is counted once and no cap is passed', async () => {
  const events = fc.array(fc.record({ ends: fc.boolean(), id: fc.nat(9) }), { maxLength: 60, size: 'max' });
  await fc.assert(
    fc.property(events, (all) => {
      let ledger = EMPTY;
      const started = new Set<number>();
      const ended = new Set<number>();
      for (const { ends, id } of all) {
        const each = child(String(id), `s${id % 2}`);
        if (ends && started.has(id)) {
          ledger = released(ledger, each, true, NOW);
          ended.add(id);
        } else if (!ended.has(id)) {
          const result = charged(ledger, each, NOW);
          if (Array.isArray(result)) continue;
          ledger = result;
          started.add(id);
        }
        expect(ledger.recent).toHaveLength(started.size);
        expect(ledger.active).toHaveLength(started.size - ended.size);
        expect(ledger.active.length).toBeLessThanOrEqual(terms.maxConcurrent);
        expect(started.size).toBeLessThanOrEqual(terms.maxCreationsPerHour);
        for (const { created } of ledger.sessions)
          expect(created).toBeLessThanOrEqual(terms.maxCreationsPerSession);
      }
    }),
    { seed: 1 },
  );
});

test('onComplete is written by a completion alone, and a repeat does not overwrite what came later', () => {
  const second = { ...child('b'), terms: { ...terms, onComplete: [{ key: 'done', value: 2 }] } };
  const both = counted(counted(EMPTY, child('a')), second);
  expect(released(both, child('a'), false, NOW).sessions[0]?.state).toEqual({});
  const after = released(released(both, child('a'), true, NOW), second, true, NOW);
  expect(released(after, child('a'), true, NOW).sessions[0]?.state).toEqual({ done: 2 });
});

test('the hour and then the session expire, which leaves nothing', () => {
  const ledger = released(counted(EMPTY, child('a')), child('a'), true, NOW);
  expect(nextExpiry(ledger)).toBe(NOW + HOUR_MS);
  expect(nextExpiry(pruned(ledger, NOW + HOUR_MS))).toBe(NOW + SESSION_IDLE_MS);
  expect(isEmpty(pruned(ledger, NOW + SESSION_IDLE_MS - 1))).toBe(false);
  expect(isEmpty(pruned(ledger, NOW + SESSION_IDLE_MS))).toBe(true);
});

test('a full ledger refuses, and forgets no session', () => {
  const lastUsed = new Date(NOW).toISOString();
  const sessions = Array.from({ length: 8000 }, (_, id) => ({
    id: String(id),
    created: 1,
    state: {},
    lastUsed,
  }));
  expect(charged({ ...EMPTY, sessions }, child('a'), NOW)).toMatchObject([
    { reason: 'SpawnLimitReached', message: expect.stringContaining('full') },
  ]);
});
