import { useEffect, useState } from 'preact/hooks';
import type { Detail } from '../../analysis/detail.ts';
import { lineageOf } from '../../analysis/lineage.ts';
import { messageOf, printable } from '../../api/text.ts';
import { getDetail } from './api.ts';
import { Approval } from './approval.tsx';
import { CardHeader } from './card-header.tsx';
import { Facts, Grant, Notice } from './grant.tsx';
import { stateOf } from './state.ts';

/** Without a version, the request is gone, and the card keeps what it last knew. */
export function RequestCard({ uid, version }: { uid: string; version?: string }) {
  const [detail, setDetail] = useState<Detail>();
  const [failure, setFailure] = useState<string>();
  useEffect(() => {
    const outdated = new AbortController();
    setFailure(undefined);
    getDetail(uid, outdated.signal).then(setDetail, (error: unknown) => {
      if (!outdated.signal.aborted) setFailure(messageOf(error));
    });
    return () => outdated.abort();
  }, [uid, version]);

  if (!detail) return <article>{failure && <Notice tone="failed" text={failure} />}</article>;
  const { namespace, name, findings, message, reason } = detail;
  const { tone, label } = stateOf(detail);
  return (
    <article aria-label={name}>
      <CardHeader namespace={namespace} name={name} tone={tone} label={label} />
      {failure && <Notice tone="waiting" text={failure} />}
      {findings.map((finding) => (
        <Notice key={finding.message} tone="failed" text={`${finding.reason}: ${finding.message}`} />
      ))}
      {tone === 'failed' && <Notice tone="failed" text={[reason, message].filter(Boolean).join(': ')} />}
      <Facts
        rows={[
          ['Lineage', lineageOf(detail).join(' › ')],
          ...detail.workload,
          [
            'Stamp',
            findings.length > 0 ? 'Not verified' : `Verified, ${new Date(detail.createdAt).toLocaleString()}`,
          ],
        ]}
      />
      <Grant lines={detail.lines} />
      <Quotation heading="Task" by="requester" text={detail.task} />
      <Quotation heading="Result" by="agent" text={detail.result} />
      {detail.rules.length > 0 && (
        <Approval detail={detail} open={detail.awaitsApproval && version !== undefined} />
      )}
    </article>
  );
}

function Quotation({ heading, by, text }: { heading: string; by: string; text: string | null }) {
  return (
    text !== null && (
      <section>
        <h3>
          {heading} <span>in the {by}'s own words</span>
        </h3>
        <pre>{printable(text, { multiline: true })}</pre>
      </section>
    )
  );
}
