import type { Revoked } from '../../api/decision.ts';
import { sortedSet } from '../../api/lists.ts';
import { reach, type Holder } from './holder.ts';
import type { Logged, LogRecord } from './log-records.ts';
import { overlap, timeText, type Period } from './period.ts';

type Named = Pick<Holder, 'namespace' | 'name'>;

interface Life {
  start?: Logged<'start'>;
  end?: Logged<'end'>;
  revocations: Logged<'revocation'>[];
  approvals: Logged<'approval'>[];
}

/** The agents' lives, as the logs tell them. Records may come in any order, and more than once. */
export class History {
  /** From the reconciler's first record to its last. */
  readonly covered: Period = { from: Infinity, to: -Infinity };
  readonly #lives = new Map<string, Life>();

  add(record: LogRecord): void {
    if (record.event === 'admission') return;
    const life = this.#lives.getOrInsert(record.uid, { revocations: [], approvals: [] });
    if (record.event === 'approval') {
      life.approvals.push(record);
      return;
    }

    const { time } = record;
    this.covered.from = Math.min(this.covered.from, time);
    this.covered.to = Math.max(this.covered.to, time);
    // A restarted reconciler repeats itself. Taking the longest life never hides an agent.
    if (record.event === 'revocation') life.revocations.push(record);
    else if (record.event === 'start')
      life.start = life.start && life.start.time < time ? life.start : record;
    else life.end = life.end && life.end.time > time ? life.end : record;
  }

  /** Every agent that ran at some point of the period, with all that it could reach at any such point. */
  holders(period: Period): Holder[] {
    return [...this.#lives.values()].flatMap(({ start, end, revocations, approvals }) => {
      if (!start || !overlap(period, { from: start.time, to: end?.time ?? Infinity })) return [];
      const lost = revokedThroughout(revocations, period);
      const approvers = approvals.filter(({ verdict }) => verdict === 'approve');
      const { namespace, name, uid, requester, root, ancestors, image, admitted, secrets } = start;
      return {
        namespace,
        name,
        uid,
        requester,
        root,
        ancestors,
        image,
        phase: end?.phase ?? 'Running',
        startedAt: timeText(start.time),
        endedAt: end ? timeText(end.time) : null,
        ...reach(admitted, start.modelHost, lost),
        secrets,
        lost,
        approvers: sortedSet(approvers.map(({ approver }) => approver)),
        findings: [],
      };
    });
  }

  /** The agents that may have run in the period, and whose start is not in the logs. */
  startless({ from }: Period): Named[] {
    return [...this.#lives.values()].flatMap(({ start, end, revocations }): Named[] => {
      if (start) return [];
      if (!end) return revocations.slice(0, 1);
      return end.agent !== undefined && end.time >= from ? [end] : [];
    });
  }
}

/** Each record replaces the one before it. */
function revokedThroughout(records: Logged<'revocation'>[], { from, to }: Period): Revoked[] {
  const inOrder = records.toSorted((a, b) => a.time - b.time);
  const before = inOrder.findLast(({ time }) => time < from)?.revoked ?? [];
  const during = inOrder.filter(({ time }) => time >= from && time <= to);
  return before.filter(({ kind, item }) =>
    during.every(({ revoked }) => revoked.some((each) => each.kind === kind && each.item === item)),
  );
}
