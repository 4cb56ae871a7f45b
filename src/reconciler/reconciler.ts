import { setMaxListeners } from 'node:events';
import type { Ledger } from '../api/ledger.ts';
import { componentName, LABEL } from '../api/names.ts';
import { ledgers, networkPolicies, type Resource } from '../api/resources.ts';
import { messageOf } from '../api/text.ts';
import { campaign } from '../kube/leader.ts';
import { pause } from '../kube/pause.ts';
import { keyOf } from '../kube/store.ts';
import { watch, type ClusterAccess } from '../kube/watch.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { batched } from './batch.ts';
import { type Caches, startCaches } from './caches.ts';
import { announcer } from './events.ts';
import { ledgerKeeper } from './ledger-keeper.ts';
import { Memories } from './memory.ts';
import { measure } from './metrics.ts';
import { reportReady } from './ready-condition.ts';
import { reconcile } from './reconcile.ts';
import { wakeQueued } from './steps/queue.ts';
import { removeStray, strayPolicies } from './strays.ts';
import { viewsOf } from './views.ts';
import { wakeups } from './wakeups.ts';
import { type WorkQueue, workQueue } from './work-queue.ts';
import type { Configuration, World } from './world.ts';

const SWEEP_MS = 10_000;
/** How long a leader that is told to stop goes on for the sake of tasks that would be lost with it. */
const LINGER_MS = 15_000;

type Context = Runtime & ClusterAccess;

interface Leader {
  /** Set while this process leads. */
  queue?: WorkQueue;
  memories: Memories;
  onError: (what: string, error: unknown) => void;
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
    draining: context.draining,
    requests: caches.requests,
    workloads: caches.workloads,
    views: viewsOf(client, caches.view, () => caches.watches.every(({ fresh }) => fresh())),
    ledgers: ledgerKeeper(client, caches.requests),
    memories: leader.memories,
    serves: (resource) => served(`${resource.apiVersion}/${resource.plural}`, resource),
    otherNetworkPolicies: batched((namespace) =>
      client.list({ resource: networkPolicies, namespace, labelSelector: `${LABEL.dynamicAgent}!=true` }),
    ),
    wake: ({ metadata }) => leader.queue?.add(keyOf(metadata)),
    announce: announcer(client, (error) => log.debug({ error: messageOf(error) }, 'an Event was not stored')),
    audit(record) {
      context.audit(record);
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
  const keepTasks = () =>
    leader.memories.keepTasks((uid) => caches.requests.withUid(uid)?.request !== undefined);
  keepTasks();
  leader.queue = requests;
  caches.listener = wakeups(world, caches, { requests, inputs });
  for (const entry of caches.requests.entries()) caches.listener.request(undefined, entry);
  for (const key of caches.inputs.keys()) inputs.add(key);
  while (!signal.aborted) {
    for (const stray of strayPolicies(world))
      await removeStray(stray, world).catch((error: unknown) => leader.onError(keyOf(stray.metadata), error));
    // A place can be promised and then not taken, which no change in the cluster announces.
    for (const namespace of new Set(world.requests.unsettled().map(({ metadata }) => metadata.namespace)))
      wakeQueued(world, namespace);
    await pause(SWEEP_MS, signal);
  }
  caches.listener = leader.queue = undefined;
  await Promise.all([requests.idle(), inputs.idle()]);
  keepTasks();
  log.info('no longer leading');
}

/** Starts the caches, and then stands for election until the process shuts down. */
export function startReconciler(context: Context, configuration: Configuration, leaseSeconds: number): void {
  const { client, log, metrics, systemNamespace, signal } = context;
  const leader: Leader = {
    memories: new Memories(),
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
  const { errors } = measure(metrics, caches.requests, () => leader.queue);

  const resigned = new AbortController();
  const election = {
    namespace: systemNamespace,
    name: componentName('reconciler'),
    leaseSeconds,
    signal: resigned.signal,
    onError: (error: unknown) => leader.onError('lease', error),
  };
  let campaigning: Promise<void> | undefined;
  void Promise.all(caches.watches.map(({ synced }) => synced)).then(
    () =>
      (campaigning = campaign(client, election, (term) =>
        lead(context, configuration, caches, leader, term),
      )),
  );
  context.onShutdown(async () => {
    const deadline = Date.now() + LINGER_MS;
    const storedTaskId = (uid: string) => caches.requests.withUid(uid)?.request?.status?.execution?.taskId;
    while (leader.queue && leader.memories.holdsTask(storedTaskId) && Date.now() < deadline)
      await pause(100, signal);
    resigned.abort();
    await campaigning;
  });
}
