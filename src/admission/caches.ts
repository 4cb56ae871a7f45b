import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { Reason } from '../api/decision.ts';
import { ledgers, requests } from '../api/resources.ts';
import type { KubeClient } from '../kube/client.ts';
import { snapshot, type Watcher } from '../kube/watch.ts';
import type { Decision } from '../policy/decide.ts';
import { Inventory, viewSelections } from '../resolve/inventory.ts';
import { UNKNOWN_NAMESPACE } from '../resolve/situate.ts';
import type { ClusterView } from '../resolve/view.ts';

export interface Caches {
  view: ClusterView;
  fresh(): boolean;
  /** For a second look at a refusal, since objects that are applied together arrive faster than watches report them. */
  catchUp(namespace: string): Promise<ClusterView>;
}

/** Requests and ledgers are too many to list for one review, so they get this long to arrive. */
const WATCH_LAG_MS = 150;

/** Past this, a stream of refused creates is answered from the caches and stops costing the API server anything. */
const MAX_WAITING_READS = 64;

const AFTER_ANOTHER_WRITE = new Set<Reason>([
  'NoPlatformPolicy',
  'NoNamespacePolicy',
  'EnvironmentNotAllowed',
  'UnsupportedWorkloadType',
  'UntrustedParent',
  'SpawnNotAllowed',
  'SpawnLimitReached',
]);

/** Whether an object that the caches have yet to see could be the cause of this refusal. */
export const mayBeLag = ({ refusals }: Decision): boolean =>
  refusals.some(({ reason, message }) => AFTER_ANOTHER_WRITE.has(reason) || message === UNKNOWN_NAMESPACE);

export function startCaches(client: KubeClient, watch: Watcher): Caches {
  const view = new Inventory();
  const watches = viewSelections().map((selection) => watch(selection, view));
  const reads = new PQueue({ concurrency: 8 });

  async function readLive(namespace: string): Promise<ClusterView> {
    const live = new Inventory();
    const few = viewSelections(namespace).filter(
      ({ resource }) => resource !== requests && resource !== ledgers,
    );
    await Promise.all([reads.add(() => snapshot(client, few, live)), sleep(WATCH_LAG_MS)]);
    return Object.assign(live, { agent: view.agent.bind(view), ledger: view.ledger.bind(view) });
  }

  return {
    view,
    fresh: () => watches.every(({ fresh }) => fresh()),
    catchUp: async (namespace) => (reads.size < MAX_WAITING_READS ? readLive(namespace) : view),
  };
}
