import { useMemo, useState } from 'preact/hooks';
import { lineageForest, scopeWords } from '../../analysis/lineage.ts';
import type { Summary } from '../../analysis/summary.ts';
import { Graph } from './graph.tsx';
import { prune } from './layout.ts';
import type { Live } from './live.ts';
import { RequestCard } from './request-card.tsx';
import { stateOf } from './state.ts';

const SHOWING = {
  All: () => true,
  Active: (request) => ['running', 'starting'].includes(stateOf(request).tone),
  Waiting: ({ awaitsApproval }) => awaitsApproval,
  Narrowed: ({ dropped, revoked }) => dropped.length + revoked.length > 0,
  Failed: ({ phase }) => phase === 'Failed',
} satisfies Record<string, (request: Summary) => boolean>;

const searchText = ({ namespace, name, root, scope, extras }: Summary) =>
  [`${namespace}/${name}`, root, ...scopeWords(scope), ...extras].join(' ').toLowerCase();

export function LineageView({ live: { requests, leaving, setting } }: { live: Live }) {
  const [search, setSearch] = useState('');
  const [showing, setShowing] = useState<keyof typeof SHOWING>('All');
  const [selected, setSelected] = useState<string>();

  const whole = useMemo(() => lineageForest(requests.values()), [requests]);
  const forest = useMemo(() => {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const passes = (request: Summary) =>
      SHOWING[showing](request) && words.every((word) => searchText(request).includes(word));
    return prune(whole, ({ request }) => request !== undefined && passes(request));
  }, [whole, search, showing]);
  const present = [...requests.values()].filter(({ uid }) => !leaving.has(uid));

  return (
    <div class="lineage">
      <div class="toolbar">
        <input
          type="search"
          aria-label="Search"
          placeholder="Name, requester, capability, Secret or host"
          value={search}
          onInput={({ currentTarget }) => setSearch(currentTarget.value)}
        />
        {Object.entries(SHOWING).map(([name, passes]) => (
          <button
            key={name}
            class="filter"
            aria-pressed={name === showing}
            onClick={() => setShowing(name as typeof showing)}
          >
            {name} <b>{present.filter(passes).length}</b>
          </button>
        ))}
      </div>
      {forest.length > 0 ? (
        <Graph forest={forest} leaving={leaving} selected={selected} onSelect={setSelected} />
      ) : (
        <p class="empty">
          {setting && (requests.size > 0 ? 'No request matches.' : 'Requests appear here as they are made.')}
        </p>
      )}
      <aside aria-label="Selected request">
        {selected ? (
          <RequestCard
            key={selected}
            uid={selected}
            version={leaving.has(selected) ? undefined : requests.get(selected)?.version}
          />
        ) : (
          <p class="empty">Select a request to see what it asked for, what it got and why.</p>
        )}
      </aside>
    </div>
  );
}
