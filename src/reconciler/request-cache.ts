import type { StoredRequest } from '../api/request.ts';
import type { KubeObject, Sink } from '../api/resources.ts';
import type { Phase } from '../api/status.ts';
import { keyOf } from '../kube/store.ts';
import { expiryOf, isSettled } from './status.ts';

/** What is kept of every request. Most are finished, and of those nothing else is kept. */
export interface Entry {
  namespace: string;
  name: string;
  uid: string;
  version: string;
  phase: Phase;
  expiresAt?: number;
  /** Absent once it is settled. */
  request?: StoredRequest;
}

/** The watched requests, and the reconciler's own writes to them before the watch brings those back. */
export class RequestCache implements Sink<StoredRequest> {
  readonly #entries = new Map<string, Entry>();
  readonly #byUid = new Map<string, Entry>();
  readonly #unsettled = new Map<string, Map<string, StoredRequest>>();
  readonly #view: Sink;
  readonly #onChange: (before: Entry | undefined, after: Entry | undefined) => void;

  /** `view` is given every version that is accepted here. */
  constructor(view: Sink, onChange: (before: Entry | undefined, after: Entry | undefined) => void) {
    this.#view = view;
    this.#onChange = onChange;
  }

  get = (key: string): Entry | undefined => this.#entries.get(key);
  withUid = (uid: string): Entry | undefined => this.#byUid.get(uid);
  entries = (): Iterable<Entry> => this.#entries.values();

  /** Of one namespace, or of all. */
  unsettled(namespace?: string): StoredRequest[] {
    const groups = namespace === undefined ? [...this.#unsettled.values()] : [this.#unsettled.get(namespace)];
    return groups.flatMap((group) => [...(group?.values() ?? [])]);
  }

  put(request: StoredRequest): void {
    const { uid, resourceVersion } = request.metadata;
    const known = this.#byUid.get(uid);
    if (!known || BigInt(resourceVersion) > BigInt(known.version)) this.#set(request);
  }

  /** Takes the answer to a write, unless the watch has meanwhile seen the request go. */
  written(request: StoredRequest): void {
    if (this.#byUid.has(request.metadata.uid)) this.put(request);
  }

  /** Replaces a version that the API server has refused, even by a lower one: after a restore of etcd, versions go back. */
  correct(refused: StoredRequest, live: StoredRequest | undefined): void {
    const { uid, resourceVersion } = refused.metadata;
    if (this.#byUid.get(uid)?.version !== resourceVersion) return;
    if (live?.metadata.uid === uid) this.#set(live);
    else this.remove(refused);
  }

  remove(object: KubeObject): void {
    const before = this.#byUid.get(object.metadata.uid ?? '');
    if (!before) return;
    this.#entries.delete(keyOf(before));
    this.#byUid.delete(before.uid);
    this.#index(before, undefined);
    this.#view.remove(object);
    this.#onChange(before, undefined);
  }

  #set(request: StoredRequest): void {
    const { namespace, name, uid, resourceVersion: version } = request.metadata;
    const before = this.#byUid.get(uid);
    const entry: Entry = {
      namespace,
      name,
      uid,
      version,
      phase: request.status?.phase ?? 'Pending',
      expiresAt: expiryOf(request),
      request: isSettled(request) ? undefined : request,
    };
    this.#entries.set(keyOf(entry), entry);
    this.#byUid.set(uid, entry);
    this.#index(entry, entry.request);
    this.#view.put(request);
    this.#onChange(before, entry);
  }

  #index({ namespace, name }: Entry, request: StoredRequest | undefined): void {
    const group = this.#unsettled.get(namespace) ?? new Map<string, StoredRequest>();
    if (request) group.set(name, request);
    else group.delete(name);
    if (group.size > 0) this.#unsettled.set(namespace, group);
    else this.#unsettled.delete(namespace);
  }
}
