import { refusal, type Refusal, type SpawnTerms } from '../api/decision.ts';
import type { LedgerSpec } from '../api/ledger.ts';

export const HOUR_MS = 3_600_000;
export const SESSION_IDLE_MS = 24 * HOUR_MS;

/** A session that has not expired. */
export function sessionIn(ledger: LedgerSpec | undefined, id: string | undefined, now: number) {
  return ledger?.sessions.find(
    (session) => session.id === id && now - Date.parse(session.lastUsed) < SESSION_IDLE_MS,
  );
}

/**
 * The caps that one more child would pass. They are checked apart from `decide()`, or a running request would count
 * against itself when it is decided again.
 */
export function quotaRefusals(
  terms: SpawnTerms,
  ledger: LedgerSpec | undefined,
  session: string | undefined,
  now: number,
): Refusal[] {
  const lastHour = ledger?.recent.filter((time) => now - Date.parse(time) < HOUR_MS);
  const caps = [
    [
      'maxCreationsPerSession',
      sessionIn(ledger, session, now)?.created,
      'retrying is useless in this session, so do the work without a subagent',
    ],
    ['maxCreationsPerHour', lastHour?.length, 'retrying is useless until the hour has passed'],
    [
      'maxConcurrent',
      ledger?.active.length,
      'retrying is useless until a running child ends or is cancelled',
    ],
  ] as const;
  return caps
    .filter(([cap, used = 0]) => used >= terms[cap])
    .map(([cap, , advice]) =>
      refusal(
        'SpawnLimitReached',
        'spec.parent',
        `the parent has reached its ${cap} of ${terms[cap]}; ${advice}`,
      ),
    );
}
