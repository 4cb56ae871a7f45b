import { type Ledger } from '../api/ledger.ts';
import { type KubeObject, requests, type Sink } from '../api/resources.ts';
import type { Watch, Watcher } from '../kube/watch.ts';
import { keyOf } from '../kube/store.ts';
import { Inventory, viewSelections } from '../resolve/inventory.ts';
import { type Entry, RequestCache } from './request-cache.ts';
import { WorkloadCache } from './workload-cache.ts';

/** What a leader wants to hear of. */
export interface Listener {
  request(before: Entry | undefined, after: Entry | undefined): void;
  workload(requestUid: string): void;
  /** A policy, project, namespace or ledger has come, changed or gone. */
  input(object: KubeObject, specChanged: boolean): void;
}

/** They run for the life of the process, so that a standby is ready to lead. */
export interface Caches {
  view: Inventory;
  requests: RequestCache;
  workloads: WorkloadCache;
  /** Policies, projects and ledgers, by `inputKey`. */
  inputs: Map<string, KubeObject | Ledger>;
  watches: Watch[];
  listener?: Listener;
}

export const inputKey = ({ kind, metadata }: KubeObject): string => `${keyOf(metadata)}/${kind}`;

export function startCaches(watch: Watcher, watchOptional: Watcher): Caches {
  const view = new Inventory();
  const inputs: Caches['inputs'] = new Map();
  const requestCache = new RequestCache(view, (before, after) => caches.listener?.request(before, after));
  const workloads = new WorkloadCache(watch, watchOptional, (uid) => caches.listener?.workload(uid));

  const sink: Sink = {
    put(object) {
      const before = inputs.get(inputKey(object));
      const specChanged = !before || before.metadata.generation !== object.metadata.generation;
      if (object.apiVersion === requests.apiVersion) inputs.set(inputKey(object), object);
      if (specChanged) view.put(object);
      caches.listener?.input(object, specChanged);
    },
    remove(object) {
      inputs.delete(inputKey(object));
      view.remove(object);
      caches.listener?.input(object, true);
    },
  };
  const watches = viewSelections().map((selection) =>
    selection.resource === requests ? watch({ resource: requests }, requestCache) : watch(selection, sink),
  );
  const caches: Caches = {
    view,
    requests: requestCache,
    workloads,
    inputs,
    watches: [...watches, ...workloads.watches],
  };
  return caches;
}
