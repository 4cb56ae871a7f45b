import { setTimeout } from 'node:timers/promises';
import type { Summary } from '../analysis/summary.ts';
import type { Feed, Listener } from './feed.ts';
import type { Setting, Update } from './protocol.ts';

const BATCH_MS = 150;

/** A page that falls further behind than this is cut off, and starts afresh when it reconnects. */
const MAX_UNSENT_DELETIONS = 20_000;

/** JSON lines for one page. Changes wait by request, so a slow reader costs one entry for each and gets only the latest. */
export async function* updates(feed: Feed, setting: Setting, signal: AbortSignal): AsyncIterable<string> {
  const changed = new Map([...feed.entries].map(([uid, { summary }]) => [uid, summary]));
  const deleted: Summary[] = [];
  const listener: Listener = (summary, gone) => {
    changed.delete(summary.uid);
    if (!gone) changed.set(summary.uid, summary);
    else if (deleted.push(summary) > MAX_UNSENT_DELETIONS) feed.listeners.delete(listener);
  };
  feed.listeners.add(listener);
  signal.addEventListener('abort', () => feed.listeners.delete(listener));

  let told: Update['problem'] | undefined;
  while (feed.listeners.has(listener)) {
    const problem = feed.problem();
    if (changed.size + deleted.length > 0 || problem !== told) {
      const update: Update = { setting, problem, changed: [...changed.values()], deleted: deleted.splice(0) };
      changed.clear();
      told = problem;
      yield `${JSON.stringify(update)}\n`;
    }
    await setTimeout(BATCH_MS);
  }
}
