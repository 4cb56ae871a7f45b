import { linesIn } from '../api/lines.ts';
import type { KubeObject, Metadata, Selection, Sink } from '../api/resources.ts';
import { ApiError, isApiError } from './api-error.ts';
import { collectionPath, type KubeClient } from './client.ts';
import { pause } from './pause.ts';
import { keyOf } from './store.ts';

const MAX_BACKOFF_MS = 2000;

export interface WatchOptions {
  signal: AbortSignal;
  /** Hears of every failure. The watch goes on regardless. */
  onError: (error: unknown) => void;
  /** How far behind the cluster a fresh watch may be. 30 unless stated. */
  staleSeconds?: number;
}

export interface Watch {
  /** Resolves when the sink has been given every object once. */
  synced: Promise<void>;
  /** Whether the sink is complete, and was known to be current a short while ago. */
  fresh: () => boolean;
  /** Since the sink was last known to be current, or else since the watch began. */
  ageSeconds: () => number;
}

/** `watch`, already bound to a process's client, lifetime and log. */
export type Watcher = <T = KubeObject>(selection: Selection, sink: Sink<T>) => Watch;

/** What a server is given of its cluster. */
export interface ClusterAccess {
  client: KubeClient;
  /** Watches for the life of the process, which is unready while the watch is not fresh. Its age is a metric. */
  watch: Watcher;
  /** Where Remit runs. */
  systemNamespace: string;
}

type WatchEvent =
  | { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: KubeObject }
  | { type: 'ERROR'; object: { code: number; reason: string; message: string } };

/**
 * Keeps a sink in step with the cluster until the signal aborts. It holds only names and uids itself, so a removal
 * that it learns of from a new list carries no more than those.
 *
 * A quiet connection and a dead one look alike. So the server is asked to end each watch after a third of the
 * permitted age: a clean end proves that nothing was missed, and a missing one trips the deadline.
 */
export function watch<T = KubeObject>(
  client: KubeClient,
  selection: Selection,
  sink: Sink<T>,
  { signal, onError, staleSeconds = 30 }: WatchOptions,
): Watch {
  const { resource, labelSelector, fieldSelector } = selection;
  const known = new Map<string, Metadata>();
  let version: string | undefined;
  let complete = false;
  let currentAt = performance.now();

  /** One object that the sink cannot take must not hold back everyone else's. */
  function guarded(deliver: () => void): void {
    try {
      deliver();
    } catch (error) {
      onError(error);
    }
  }

  function remove(object: KubeObject): void {
    known.delete(keyOf(object.metadata));
    guarded(() => sink.remove(object));
  }

  const forget = (metadata: Metadata) =>
    remove({ apiVersion: resource.apiVersion, kind: resource.kind, metadata });

  function put(object: KubeObject): void {
    const { name, namespace, uid } = object.metadata;
    const key = keyOf(object.metadata);
    const before = known.get(key);
    if (before && before.uid !== uid) forget(before);
    known.set(key, { name, namespace, uid });
    guarded(() => sink.put(slim(object) as T));
  }

  async function list(): Promise<string | undefined> {
    const startedAt = performance.now();
    const vanished = new Map(known);
    let listed: string | undefined;
    for await (const page of client.pages(selection, { signal })) {
      for (const object of page.items) {
        vanished.delete(keyOf(object.metadata));
        put(object);
      }
      listed = page.resourceVersion;
    }
    vanished.forEach(forget);
    currentAt = startedAt;
    complete = true;
    return listed;
  }

  async function follow(timeoutSeconds: number): Promise<void> {
    const startedAt = performance.now();
    const response = await client.stream({
      path: collectionPath(resource, selection.namespace),
      query: {
        watch: true,
        allowWatchBookmarks: true,
        resourceVersion: version,
        timeoutSeconds,
        labelSelector,
        fieldSelector,
      },
      timeoutMs: (timeoutSeconds + staleSeconds / 6) * 1000,
      signal,
    });
    for await (const line of linesIn(response.setEncoding('utf8'))) {
      const { type, object } = JSON.parse(line) as WatchEvent;
      if (type === 'ERROR') throw new ApiError(object.code, object.reason, object.message);
      if (type === 'DELETED') remove(slim(object));
      else if (type !== 'BOOKMARK') put(object);
      version = object.metadata.resourceVersion;
    }
    // The server also ends a watch early, when it shuts down or the reader lags. That proves nothing.
    const dueAt = startedAt + timeoutSeconds * 1000;
    if (performance.now() < dueAt - 100) await pause(250, signal);
    else currentAt = dueAt;
  }

  async function run(onSynced: () => void): Promise<void> {
    const aborted = () => signal.aborted;
    const usualSeconds = Math.ceil(staleSeconds / 3);
    for (let failures = 0; !aborted();) {
      try {
        version ??= await list();
        onSynced();
        // After a failure or a slow list, a short watch is the quickest proof of being current again.
        await follow(failures > 0 || ageSeconds() > usualSeconds ? 1 : usualSeconds);
        failures = 0;
      } catch (error) {
        if (aborted()) return;
        // The version is too old (410), too new after a restore (504), or of a kind that was removed (404).
        if (isApiError(error, 404, 410, 504)) version = undefined;
        onError(error);
        await pause(Math.min(MAX_BACKOFF_MS, 100 * 2 ** failures++) * (0.5 + Math.random() / 2), signal);
      }
    }
  }

  const ageSeconds = () => (performance.now() - currentAt) / 1000;
  return {
    synced: new Promise((resolve) => void run(resolve)),
    fresh: () => complete && ageSeconds() < staleSeconds,
    ageSeconds,
  };
}

/** Gives the sink what the cluster holds now, once. */
export async function snapshot<T = KubeObject>(
  client: KubeClient,
  selections: readonly Selection[],
  sink: Pick<Sink<T>, 'put'>,
): Promise<void> {
  await Promise.all(
    selections.map(async (selection) => {
      for await (const { items } of client.pages(selection)) {
        for (const object of items) sink.put(slim(object) as T);
      }
    }),
  );
}

/** `managedFields` is often half of an object, and nothing reads it. */
function slim(object: KubeObject): KubeObject {
  const { managedFields, ...metadata } = object.metadata as Metadata & { managedFields?: unknown };
  return { ...object, metadata };
}
