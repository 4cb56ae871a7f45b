import { setMaxListeners } from 'node:events';
import { Counter, Gauge, type Registry } from 'prom-client';
import type { Ledger } from '../api/ledger.ts';
import { componentName, LABEL } from '../api/names.ts';
import { ledgers, networkPolicies, type Resource } from '../api/resources.ts';
import { Phase } from '../api/status.ts';
import { messageOf } from '../api/text.ts';
import type { KubeClient } from '../kube/client.ts';
import { campaign } from '../kube/leader.ts';
import { pause } from '../kube/pause.ts';
import { keyOf } from '../kube/store.ts';
import { watch, type Watcher } from '../kube/watch.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { batched } from './batch.ts';
import { type Caches, startCaches } from './caches.ts';
import { announcer } from './events.ts';
import { ledgerKeeper } from './ledger-keeper.ts';
import { Memories } from './memory.ts';
import { reportReady } from './ready-condition.ts';
import { reconcile } from './reconcile.ts';
import { removeStray, strayPolicies } from './strays.ts';
import { viewsOf } from './views.ts';
import { wakeups } from './wakeups.ts';
import { type WorkQueue, workQueue } from './work-queue.ts';
import type { Configuration, World } from './world.ts';

const SWEEP_MS = 10_000;

export interface Context extends Runtime {
  client: KubeClient;
  systemNamespace: string;
  watch: Watcher;
}

interface Leader {
  /** Set while this process leads. */
  queue?: WorkQueue;
  onError: (what: string, error: unknown) => void;
}

function measure(metrics: Registry, caches: Caches, leader: Leader): void {
  const gauge = (name: string, help: string, value: () => number) =>
    new Gauge({
      name,
      help,
      registers: [metrics],
      collect() {
        this.set(value());
      },
    });
  gauge('remit_reconciler_leader', 'Whether this replica is the leader.', () =>
    Number(leader.queue !== undefined),
  );
  gauge('remit_reconciler_queue_depth', 'Requests that wait for a worker.', () => leader.queue?.depth() ?? 0);
  new Gauge({
    name: 'remit_requests',
    help: 'Stored requests, by phase.',
    labelNames: ['phase'],
    registers: [metrics],
    collect() {
      for (const phase of Phase.options) this.set({ phase }, 0);
      for (const { phase } of caches.requests.entries()) this.inc({ phase });
    },
  });
}

/** Does the leader's work until the signal aborts. */
async function lead(
  context: Context,
  configuration: Configuration,
  caches: Caches,
  leader: Leader,
  signal: AbortSignal,
) {
  setMaxListeners(0, signal);
  const { log } = context;
  const client = context.client.until(signal);
  const queueOptions = { signal, onError: leader.onError };
  const served = batched((_, [resource]: Resource[]) =>
    Promise.resolve(resource !== undefined && client.serves(resource)),
  );
  const world: World = {
    ...configuration,
    client,
    signal,
    requests: caches.requests,
    workloads: caches.workloads,
    views: viewsOf(client, caches.view, () => caches.watches.every(({ fresh }) => fresh())),
    ledgers: ledgerKeeper(client, caches.requests),
    memories: new Memories(),
    serves: (resource) => served(`${resource.apiVersion}/${resource.plural}`, resource),
    otherNetworkPolicies: batched((namespace) =>
      client.list({ resource: networkPolicies, namespace, labelSelector: `${LABEL.dynamicAgent}!=true` }),
    ),
    wake: ({ metadata }) => requests.add(keyOf(metadata)),
    announce: announcer(client, (error) => log.debug({ error: messageOf(error) }, 'an Event was not stored')),
    audit(record) {
      log.info(record, record.event);
      // Left in the buffer, it would be lost in a crash that the agent survives.
      log.flush();
    },
  };

  const requests = workQueue((key) => reconcile(key, world), queueOptions);
  const inputs = workQueue(async (key) => {
    const object = caches.inputs.get(key);
    if (object?.kind === ledgers.kind) return world.ledgers.tidy(object as Ledger);
    if (object) await reportReady(object, client, caches.view);
    return undefined;
  }, queueOptions);

  log.info('leading');
  leader.queue = requests;
  caches.listener = wakeups(world, caches, { requests, inputs });
  for (const entry of caches.requests.entries()) caches.listener.request(undefined, entry);
  for (const key of caches.inputs.keys()) inputs.add(key);
  while (!signal.aborted) {
    for (const stray of strayPolicies(world))
      await removeStray(stray, world).catch((error: unknown) => leader.onError(keyOf(stray.metadata), error));
    await pause(SWEEP_MS, signal);
  }
  caches.listener = leader.queue = undefined;
  await Promise.all([requests.idle(), inputs.idle()]);
  log.info('no longer leading');
}

/** Starts the caches, and then stands for election until the process shuts down. */
export function startReconciler(context: Context, configuration: Configuration, leaseSeconds: number): void {
  const { client, log, metrics, systemNamespace, draining, signal } = context;
  const errors = new Counter({
    name: 'remit_reconciler_errors_total',
    help: 'Pieces of work that failed, and will be tried again.',
    registers: [metrics],
  });
  const leader: Leader = {
    onError(what, error) {
      errors.inc();
      log.warn({ what, error: messageOf(error) }, 'will try again');
    },
  };
  const caches = startCaches(context.watch, (selection, sink) =>
    watch(client, selection, sink, {
      signal,
      onError: (error) => log.debug({ error: messageOf(error) }, 'watch failed'),
    }),
  );
  measure(metrics, caches, leader);

  const election = {
    namespace: systemNamespace,
    name: componentName('reconciler'),
    leaseSeconds,
    signal: draining,
    onError: (error: unknown) => leader.onError('lease', error),
  };
  let campaigning: Promise<void> | undefined;
  void Promise.all(caches.watches.map(({ synced }) => synced)).then(
    () =>
      (campaigning = campaign(client, election, (term) =>
        lead(context, configuration, caches, leader, term),
      )),
  );
  context.onShutdown(() => campaigning);
}
