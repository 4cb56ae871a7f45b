import { render } from 'preact';
import { useState } from 'preact/hooks';
import { ApprovalsView } from './approvals-view.tsx';
import { Notice } from './grant.tsx';
import { LineageView } from './lineage-view.tsx';
import { useLive } from './live.ts';
import { PlaygroundView } from './playground-view.tsx';

const TABS = ['Lineage', 'Approvals', 'Playground'] as const;

function Page() {
  const live = useLive();
  const { setting, problem, requests, leaving } = live;
  const [tab, setTab] = useState<(typeof TABS)[number]>('Lineage');
  const pending = [...requests.values()].filter(
    ({ uid, awaitsApproval }) => awaitsApproval && !leaving.has(uid),
  );

  return (
    <>
      <header class="top">
        <h1>
          <img src="/icon.svg" alt="" /> Remit
        </h1>
        <nav role="tablist">
          {TABS.map((name) => (
            <button key={name} role="tab" aria-selected={name === tab} onClick={() => setTab(name)}>
              {name} {name === 'Approvals' && pending.length > 0 && <b>{pending.length}</b>}
            </button>
          ))}
        </nav>
        {setting && (
          <p>
            {setting.context} · {setting.namespace ?? 'all namespaces'}
          </p>
        )}
        <span class="badge" data-tone={problem === null ? 'running' : 'failed'}>
          {problem !== null ? 'Out of date' : setting ? 'Live' : 'Connecting'}
        </span>
      </header>
      {problem !== null && <Notice tone="failed" text={problem} />}
      {/* Two of the views are only hidden, so that a search or a draft outlasts a look at another. */}
      <main hidden={tab !== 'Lineage'}>
        <LineageView live={live} />
      </main>
      <main hidden={tab !== 'Approvals'}>{tab === 'Approvals' && <ApprovalsView pending={pending} />}</main>
      <main hidden={tab !== 'Playground'}>
        {setting && (
          <PlaygroundView namespace={[...requests.values()][0]?.namespace ?? setting.defaultNamespace} />
        )}
      </main>
    </>
  );
}

render(<Page />, document.body);
