import { type Refusal, refusal, type SpawnTerms } from '../api/decision.ts';
import type { LedgerSpec } from '../api/ledger.ts';
import { HOUR_MS, quotaRefusals, SESSION_IDLE_MS, sessionIn } from '../policy/quota.ts';
import { earliest } from './step.ts';
import { timeOf } from './status.ts';

/** Past the first, children are refused: forgetting a session would reset its count. The second leaves room in etcd. */
const MAX_BYTES = { counts: 512 * 1024, state: 1024 * 1024 };
const sizeOf = (ledger: LedgerSpec) => Buffer.byteLength(JSON.stringify(ledger));

export interface Child {
  uid: string;
  session: string;
  terms: SpawnTerms;
}

type Session = LedgerSpec['sessions'][number];

function withSession(
  ledger: LedgerSpec,
  id: string,
  now: number,
  change: (session: Session) => Partial<Session>,
) {
  const session = { id, created: 0, state: {}, ...sessionIn(ledger, id, now), lastUsed: timeOf(now) };
  const others = ledger.sessions.filter((each) => each.id !== id);
  return { ...ledger, sessions: [...others, { ...session, ...change(session) }] };
}

/** Counts a child, or says why it is one too many. A child that is counted already is not counted again. */
export function charged(
  ledger: LedgerSpec,
  { uid, session, terms }: Child,
  now: number,
): LedgerSpec | Refusal[] {
  if (ledger.active.includes(uid)) return ledger;
  const refusals = quotaRefusals(terms, ledger, session, now);
  if (refusals.length > 0) return refusals;
  const counted = {
    ...withSession(ledger, session, now, ({ created }) => ({ created: created + 1 })),
    recent: [...ledger.recent, timeOf(now)],
    active: [...ledger.active, uid],
  };
  if (sizeOf(counted) <= MAX_BYTES.counts) return counted;
  const message = "the parent's ledger is full; retrying is useless until some of its sessions have expired";
  return [refusal('SpawnLimitReached', 'spec.parent', message)];
}

export const without = (ledger: LedgerSpec, uid: string): LedgerSpec => ({
  ...ledger,
  active: ledger.active.filter((each) => each !== uid),
});

/** Ends a child's count. `onComplete` is written in the same step, which is what makes it happen once. */
export function released(ledger: LedgerSpec, child: Child, completed: boolean, now: number): LedgerSpec {
  if (!ledger.active.includes(child.uid)) return ledger;
  const ended = withSession(without(ledger, child.uid), child.session, now, () => ({}));
  if (!completed) return ended;
  const written = Object.fromEntries(child.terms.onComplete.map(({ key, value }) => [key, value]));
  const unlocked = withSession(ended, child.session, now, ({ state }) => ({
    state: { ...state, ...written },
  }));
  return sizeOf(unlocked) <= MAX_BYTES.state ? unlocked : ended;
}

/** Without what has expired. */
export const pruned = (ledger: LedgerSpec, now: number): LedgerSpec => ({
  ...ledger,
  recent: ledger.recent.filter((time) => now - Date.parse(time) < HOUR_MS),
  sessions: ledger.sessions.filter(({ lastUsed }) => now - Date.parse(lastUsed) < SESSION_IDLE_MS),
});

export const isEmpty = ({ recent, active, sessions }: LedgerSpec): boolean =>
  recent.length + active.length + sessions.length === 0;

/** When the ledger is next worth a write of its own. Old entries of `recent` count for nothing, and can wait for the last. */
export const nextExpiry = ({ recent, sessions }: LedgerSpec): number | undefined =>
  earliest(
    ...recent.slice(-1).map((time) => Date.parse(time) + HOUR_MS),
    ...sessions.map(({ lastUsed }) => Date.parse(lastUsed) + SESSION_IDLE_MS),
  );
