import { useEffect, useState } from 'preact/hooks';
import type { Summary } from '../../analysis/summary.ts';
import { messageOf } from '../../api/text.ts';
import type { Setting } from '../protocol.ts';
import { getUpdates } from './api.ts';

/** How long a deleted request stays in the graph. The stylesheet fades it out over the same time. */
const LINGER_MS = 4000;
const RECONNECT_MS = 1500;

export interface Live {
  setting?: Setting;
  problem: string | null;
  /** By uid, with those that are leaving. */
  requests: ReadonlyMap<string, Summary>;
  leaving: ReadonlySet<string>;
}

export function useLive(): Live {
  const [live, setLive] = useState<Live>({ problem: null, requests: new Map(), leaving: new Set() });
  useEffect(() => void follow((change) => setLive((before) => ({ ...before, ...change }))), []);
  return live;
}

async function follow(show: (change: Partial<Live>) => void): Promise<never> {
  const requests = new Map<string, Summary>();
  const leaving = new Set<string>();
  const publish = () => show({ requests: new Map(requests), leaving: new Set(leaving) });

  function dismiss(deleted: Summary[]): void {
    for (const { uid } of deleted) leaving.add(uid);
    setTimeout(() => {
      for (const { uid } of deleted) for (const collection of [requests, leaving]) collection.delete(uid);
      publish();
    }, LINGER_MS);
  }

  async function read(): Promise<void> {
    let first = true;
    for await (const { setting, problem, changed, deleted } of getUpdates()) {
      if (first) requests.clear();
      first = false;
      for (const summary of [...changed, ...deleted]) requests.set(summary.uid, summary);
      if (deleted.length > 0) dismiss(deleted);
      show({ setting, problem });
      publish();
    }
  }

  for (;;) {
    await read().catch((error: unknown) => show({ problem: messageOf(error) }));
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
