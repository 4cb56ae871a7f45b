import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { ANNOTATION } from '../api/names.ts';
import { type Metadata, requests } from '../api/resources.ts';
import { messageOf } from '../api/text.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import type { Logger } from '../runtime/logger.ts';
import type { RunningAgent } from './cache.ts';

const MAX_REFUSED = 32;

/** The longest that a refusal is held back while it is being recorded. */
const DEADLINE_MS = 5000;

export function refusedIn({ annotations }: Metadata): string[] {
  try {
    return z.array(z.string()).parse(JSON.parse(annotations?.[ANNOTATION.refused] ?? '[]'));
  } catch {
    return [];
  }
}

/** Notes on the agent's request what it was refused. Await it before answering, or the agent may end first. Never rejects. */
export type RecordRefusal = (agent: RunningAgent, items: string[]) => Promise<unknown>;

const withItems = (list: string[], items: string[]) =>
  [...new Set([...list, ...items])].slice(0, MAX_REFUSED);

export function refusalRecorder(client: KubeClient, log: Logger): RecordRefusal {
  /** Each request's last write, which gives the list as it left it. Writes take turns, and repeats cost nothing. */
  const writes = new LRUCache<string, Promise<string[]>>({ max: 1000 });

  async function write(agent: RunningAgent, items: string[], signal: AbortSignal): Promise<string[]> {
    const at = { namespace: agent.namespace, name: agent.request.name };
    const current = await client.get(requests, at, { signal });
    if (current?.metadata.uid !== agent.request.uid) return [];
    const before = refusedIn(current.metadata);
    const after = withItems(before, items);
    if (after.length === before.length) return before;
    const { resourceVersion } = current.metadata;
    const annotations = { [ANNOTATION.refused]: JSON.stringify(after) };
    try {
      await client.patch(requests, at, { metadata: { resourceVersion, annotations } }, { signal });
      return after;
    } catch (error) {
      if (isApiError(error, 409)) return write(agent, items, signal);
      throw error;
    }
  }

  return (agent, items) => {
    const { namespace, request } = agent;
    const signal = AbortSignal.timeout(DEADLINE_MS);
    const turn = (writes.get(request.uid) ?? Promise.resolve([])).then(async (written) => {
      const known = withItems(agent.refused, written);
      if (withItems(known, items).length === known.length) return known;
      log.info({ namespace, name: request.name, refused: items.slice(0, MAX_REFUSED) }, 'refused');
      return write(agent, items, signal).catch((error: unknown) => {
        log.warn({ namespace, name: request.name, error: messageOf(error) }, 'could not record a refusal');
        return known;
      });
    });
    writes.set(request.uid, turn);
    return turn;
  };
}
