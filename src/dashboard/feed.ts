import { summarize, type Summary } from '../analysis/summary.ts';
import type { StoredRequest } from '../api/request.ts';
import { requests } from '../api/resources.ts';
import { messageOf } from '../api/text.ts';
import type { KubeClient } from '../kube/client.ts';
import { watch } from '../kube/watch.ts';

interface Entry {
  request: StoredRequest;
  summary: Summary;
}

export type Listener = (summary: Summary, deleted: boolean) => void;

/** The requests of one namespace or of all, kept current by a watch. */
export interface Feed {
  /** By uid. */
  entries: ReadonlyMap<string, Entry>;
  listeners: Set<Listener>;
  /** Why the entries may be out of date. */
  problem: () => string | null;
}

/** Rejects if the first list fails. After that it retries until the signal aborts. */
export async function followRequests(
  client: KubeClient,
  namespace: string | undefined,
  signal: AbortSignal,
): Promise<Feed> {
  const entries = new Map<string, Entry>();
  const listeners = new Set<Listener>();
  let failure: { message: string; at: number } | undefined;
  const { promise: abandoned, reject: abandon } = Promise.withResolvers<never>();

  const { synced, ageSeconds, fresh } = watch<StoredRequest>(
    client,
    { resource: requests, namespace },
    {
      put(request) {
        const summary = summarize(request);
        entries.set(summary.uid, { request, summary });
        for (const listener of listeners) listener(summary, false);
      },
      remove({ metadata: { uid = '' } }) {
        const last = entries.get(uid);
        entries.delete(uid);
        if (last) for (const listener of listeners) listener(last.summary, true);
      },
    },
    {
      signal,
      onError(error) {
        failure = { message: messageOf(error), at: performance.now() };
        abandon(error);
      },
    },
  );
  await Promise.race([synced, abandoned]);

  function problem(): string | null {
    const currentAt = performance.now() - ageSeconds() * 1000;
    if (failure && failure.at > currentAt) return failure.message;
    return fresh() ? null : 'The API server has stopped answering.';
  }
  return { entries, listeners, problem };
}
