import { LRUCache } from 'lru-cache';
import { ANNOTATION } from '../api/names.ts';
import { refusedIn } from '../api/refused.ts';
import { requests } from '../api/resources.ts';
import { messageOf } from '../api/text.ts';
import { isApiError, type KubeClient, type Reference } from '../kube/client.ts';
import type { Logger } from '../runtime/logger.ts';
import type { RunningAgent } from './cache.ts';

const MAX_REFUSED = 32;

/** The longest that a refusal is held back while it is being recorded. */
const DEADLINE_MS = 10_000;

/** Notes on the agent's request what it was refused. Await it before answering, or the agent may end first. Never rejects. */
export type RecordRefusal = (agent: RunningAgent, items: string[]) => Promise<void>;

const withItems = (list: string[], items: string[]) =>
  [...new Set([...list, ...items])].slice(0, MAX_REFUSED);

/** What one agent has been refused here, and the last write of it. */
interface Tally {
  refused: string[];
  stored: string[];
  write: Promise<void>;
}

/** An agent's writes take turns, and each carries all that has come up meanwhile. A repeat costs nothing. */
export function refusalRecorder(client: KubeClient, log: Logger): RecordRefusal {
  const tallies = new LRUCache<string, Tally>({ max: 1000 });

  /** Another replica may be adding to the list too, hence the precondition. */
  async function store(at: Reference, uid: string, tally: Tally, signal: AbortSignal): Promise<void> {
    const current = await client.get(requests, at, { signal });
    if (current?.metadata.uid !== uid) return;
    const { resourceVersion } = current.metadata;
    const list = withItems(refusedIn(current.metadata), tally.refused);
    const annotations = { [ANNOTATION.refused]: JSON.stringify(list) };
    try {
      await client.patch(requests, at, { metadata: { resourceVersion, annotations } }, { signal });
      tally.stored = list;
    } catch (error) {
      if (!isApiError(error, 409)) throw error;
      await store(at, uid, tally, signal);
    }
  }

  return async ({ namespace, request: { name, uid }, refused }, items) => {
    const tally = tallies.get(uid) ?? { refused: [], stored: refused, write: Promise.resolve() };
    const hasNews = () => withItems(tally.stored, items).length > tally.stored.length;
    if (!hasNews()) return;
    log.info({ namespace, name, refused: items.slice(0, MAX_REFUSED) }, 'refused');
    tallies.set(uid, tally);
    tally.refused = withItems(tally.refused, items);
    const signal = AbortSignal.timeout(DEADLINE_MS);
    await (tally.write = tally.write
      .then(() => (hasNews() ? store({ namespace, name }, uid, tally, signal) : undefined))
      .catch((error: unknown) =>
        log.warn({ namespace, name, error: messageOf(error) }, 'could not record a refusal'),
      ));
  };
}
