import { EventEmitter, once } from 'node:events';
import { GENERATED_PREFIX } from '../api/names.ts';
import { refusedIn } from '../api/refused.ts';
import type { StoredRequest } from '../api/request.ts';
import { crds, type KubeObject, ledgers, requests } from '../api/resources.ts';
import { isFinal } from '../api/status.ts';
import type { KubeClient, Reference } from '../kube/client.ts';
import { keyOf } from '../kube/store.ts';
import type { Watch, Watcher } from '../kube/watch.ts';
import { livingAgent } from '../resolve/caller.ts';
import { Inventory, viewSelections } from '../resolve/inventory.ts';
import type { DynamicAgent } from '../resolve/view.ts';
import { unavailable } from './denial.ts';

/** How long a caller is held while the watch catches up with a live read. */
const CATCH_UP_MS = 5000;

/** What the gateway needs of a running agent, beyond what decisions need. */
interface Particulars {
  namespace: string;
  proxyPasswordDigest?: string;
  modelUrl?: string;
  refused: string[];
}

export type RunningAgent = DynamicAgent & Particulars;

/** Hears of each version of one request, and of its removal. */
type Follower = (request: StoredRequest | undefined, uid?: string) => void;

/** The cluster as the gateway sees it. Of a request that has ended it keeps nothing. */
export class Cache {
  readonly view = new Inventory();
  readonly synced: Promise<unknown>;
  readonly #client: KubeClient;
  readonly #watches: Watch[];
  /** By request. */
  readonly #running = new Map<string, Particulars>();
  readonly #unstarted = new Map<string, Reference>();
  readonly #changes = new EventEmitter().setMaxListeners(0);

  constructor(client: KubeClient, watch: Watcher) {
    this.#client = client;
    const sink = {
      put: (request: KubeObject) => this.#put(request as StoredRequest),
      remove: (request: KubeObject) => this.#remove(request),
    };
    this.#watches = viewSelections()
      .filter(({ resource }) => resource !== ledgers && resource !== crds)
      .map((selection) =>
        selection.resource === requests ? watch({ resource: requests }, sink) : watch(selection, this.view),
      );
    this.synced = Promise.all(this.#watches.map(({ synced }) => synced));
  }

  /** A cache that has fallen behind may have missed a revocation, so nothing is granted from it. */
  get fresh(): boolean {
    return this.#watches.every(({ fresh }) => fresh());
  }

  assertFresh(): void {
    if (!this.fresh) throw unavailable('the gateway has lost sight of the cluster');
  }

  /** The dynamic agent of that name, if it and all its ancestors are running. */
  agent(namespace: string, name: string): RunningAgent | undefined {
    const agent = livingAgent(this.view, namespace, name);
    const particulars = agent && this.#running.get(keyOf({ namespace, name: agent.request.name }));
    return particulars && { ...agent, ...particulars };
  }

  /** The same for an agent that may have started so lately that the watch has not told of it. */
  async find(namespace: string, name: string): Promise<RunningAgent | undefined> {
    this.assertFresh();
    if (!this.view.agent(namespace, name)) {
      const live = await Promise.all(
        this.#suspects(namespace, name).map((at) => this.#client.get(requests, at)),
      );
      const request = new Inventory(live.filter((each) => each !== undefined)).agent(
        namespace,
        name,
      )?.request;
      if (request) await this.#catchUp(namespace, name, request.name);
    }
    return this.agent(namespace, name);
  }

  /** Gives the function that stops it. */
  follow(at: Reference, follower: Follower): () => void {
    this.#changes.on(keyOf(at), follower);
    return () => this.#changes.off(keyOf(at), follower);
  }

  /** An agent's name holds its request's, but cut short and without dots. */
  #suspects(namespace: string, agent: string): Reference[] {
    const stem = new RegExp(`^${GENERATED_PREFIX}([-a-z0-9]+)-[0-9a-f]{6}$`).exec(agent)?.[1];
    if (!stem) return [];
    const longer = [...this.#unstarted.values()].filter(
      (at) => at.namespace === namespace && at.name !== stem && at.name.replaceAll('.', '-').startsWith(stem),
    );
    return [{ namespace, name: stem }, ...longer.slice(0, 8)];
  }

  async #catchUp(namespace: string, agent: string, request: string): Promise<void> {
    const signal = AbortSignal.timeout(CATCH_UP_MS);
    while (!this.view.agent(namespace, agent)) {
      await once(this.#changes, keyOf({ namespace, name: request }), { signal }).catch(() => {
        throw unavailable(`the gateway has not seen ${agent} start`);
      });
    }
  }

  #put(request: StoredRequest): void {
    const { metadata, status = {} } = request;
    const { namespace, name } = metadata;
    const key = keyOf(metadata);
    this.#forget(key);
    this.view.put(request);
    if (this.view.agent(namespace, status.generatedAgent?.name ?? '')) {
      this.#running.set(key, {
        namespace,
        proxyPasswordDigest: status.generatedAgent?.proxyPasswordDigest,
        modelUrl: status.admitted?.manifest.modelRoute?.baseUrl,
        refused: refusedIn(metadata),
      });
    } else if (!isFinal(status.phase)) {
      this.#unstarted.set(key, { namespace, name });
    }
    this.#changes.emit(key, request, metadata.uid);
  }

  #remove(request: KubeObject): void {
    const key = keyOf(request.metadata);
    this.#forget(key);
    this.view.remove(request);
    this.#changes.emit(key, undefined, request.metadata.uid);
  }

  #forget(key: string): void {
    this.#running.delete(key);
    this.#unstarted.delete(key);
  }
}
