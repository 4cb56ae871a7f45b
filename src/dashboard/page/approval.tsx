import { useState } from 'preact/hooks';
import type { Detail } from '../../analysis/detail.ts';
import { messageOf, printable } from '../../api/text.ts';
import type { Answer } from '../protocol.ts';
import { postVerdict } from './api.ts';
import { Notice } from './grant.tsx';

export function Approval({ detail, open }: { detail: Detail; open: boolean }) {
  const { rules, verdicts } = detail;
  return (
    <section>
      <h3>Approval</h3>
      {rules.map(({ rule, count, approvedBy, approverGroups, deadline, message }, index) => (
        <div key={index} class="rule" data-tone={approvedBy.length >= count ? 'running' : 'waiting'}>
          <code>{rule}</code>
          <b>
            {approvedBy.length} of {count}
          </b>
          <p>
            {message && `${printable(message)} `}
            From {approverGroups.length > 0 ? printable(approverGroups.join(' or ')) : 'any approver'}
            {open && `, by ${new Date(deadline).toLocaleString()}`}
          </p>
        </div>
      ))}
      {verdicts.map(({ approver, verdict, reason }, index) => (
        <p key={index} class="verdict">
          <b>{printable(approver)}</b> {verdict === 'approve' ? 'approved' : 'rejected'}
          {reason && `: ${printable(reason)}`}
        </p>
      ))}
      {open && <VerdictForm uid={detail.uid} name={detail.name} />}
    </section>
  );
}

/** It takes two clicks, because a list that changes by itself can put another request under the pointer. */
function VerdictForm({ uid, name }: { uid: string; name: string }) {
  const [verdict, setVerdict] = useState<Answer['verdict']>();
  const [reason, setReason] = useState('');
  const [sending, setSending] = useState(false);
  const [failure, setFailure] = useState<string>();

  async function send(answer: Answer): Promise<void> {
    setSending(true);
    setFailure(undefined);
    await postVerdict(uid, answer).catch((error: unknown) => setFailure(messageOf(error)));
    setVerdict(undefined);
    setSending(false);
  }

  return (
    <>
      {failure && <Notice tone="failed" text={failure} />}
      {verdict ? (
        <form
          class="actions"
          onSubmit={(event) => {
            event.preventDefault();
            void send({ verdict, reason });
          }}
        >
          <input
            aria-label="Reason"
            placeholder="Reason, for the record"
            maxLength={512}
            value={reason}
            onInput={({ currentTarget }) => setReason(currentTarget.value)}
          />
          <button class={verdict} disabled={sending}>
            Yes, {verdict} {name}
          </button>
          <button type="button" onClick={() => setVerdict(undefined)}>
            Back
          </button>
        </form>
      ) : (
        <div class="actions">
          <button class="approve" onClick={() => setVerdict('approve')}>
            Approve
          </button>
          <button onClick={() => setVerdict('reject')}>Reject</button>
        </div>
      )}
    </>
  );
}
