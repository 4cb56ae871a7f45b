import { useState } from 'preact/hooks';
import type { Summary } from '../../analysis/summary.ts';
import { RequestCard } from './request-card.tsx';

const PAGE = 12;

export function ApprovalsView({ pending }: { pending: Summary[] }) {
  const [limit, setLimit] = useState(PAGE);
  if (pending.length === 0) return <p class="empty">Nothing is waiting for approval.</p>;
  const oldestFirst = pending.toSorted((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
  return (
    <div class="cards">
      {oldestFirst.slice(0, limit).map(({ uid, version }) => (
        <RequestCard key={uid} uid={uid} version={version} />
      ))}
      {pending.length > limit && (
        <button onClick={() => setLimit(limit + PAGE)}>Show more ({pending.length - limit} left)</button>
      )}
    </div>
  );
}
