import { ANNOTATION, GENERATED_PREFIX, LABEL } from '../api/names.ts';
import {
  deployments,
  events,
  jobs,
  type KubeObject,
  networkPolicies,
  pods,
  type Resource,
  type Sink,
} from '../api/resources.ts';
import type { Watch, Watcher } from '../kube/watch.ts';
import type { KubeEvent, Pod, Workload } from './workload-types.ts';

const MADE_BY_REMIT = `${LABEL.dynamicAgent}=true`;

/** The uid of the request that an object was made for. */
export const requestUidOf = ({ metadata }: KubeObject): string | undefined =>
  metadata.annotations?.[ANNOTATION.requestUid];

/** A refused pod and a missing Secret or ConfigMap show nowhere but in these Events. */
const TELLING_EVENTS = ['FailedCreate', 'FailedMount'];

/** Objects by their own uid, and by the uid of what they are about. */
class Index<T extends KubeObject> {
  readonly #byUid = new Map<string, { object: T; group: string }>();
  readonly #groups = new Map<string, Map<string, T>>();

  get = (uid = ''): T | undefined => this.#byUid.get(uid)?.object;
  in = (group = ''): T[] => [...(this.#groups.get(group)?.values() ?? [])];
  all = (): T[] => [...this.#byUid.values()].map(({ object }) => object);

  set(object: T, group: string): void {
    const { uid = '' } = object.metadata;
    this.delete(uid);
    this.#byUid.set(uid, { object, group });
    this.#groups.getOrInsertComputed(group, () => new Map()).set(uid, object);
  }

  /** Gives the group that it was in. */
  delete(uid = ''): string | undefined {
    const group = this.#byUid.get(uid)?.group;
    if (group === undefined) return undefined;
    this.#byUid.delete(uid);
    this.#groups.get(group)?.delete(uid);
    if (this.#groups.get(group)?.size === 0) this.#groups.delete(group);
    return group;
  }
}

/** A spec is most of an object, and is known from the manifest. */
function slim({ apiVersion, kind, metadata, spec, status }: Workload): Workload {
  const { labels = {}, annotations = {} } = metadata;
  const only = (entries: Record<string, string>, key: string) => ({ [key]: entries[key] ?? '' });
  return {
    apiVersion,
    kind,
    metadata: {
      ...metadata,
      labels: only(labels, LABEL.request),
      annotations: only(annotations, ANNOTATION.requestUid),
    },
    spec: { suspend: spec?.suspend, activeDeadlineSeconds: spec?.activeDeadlineSeconds },
    status,
  };
}

/** The workloads, pods and NetworkPolicies that Remit made, and the Events that say why one does not start. */
export class WorkloadCache {
  readonly #objects = new Index<Workload>();
  readonly #events = new Index<KubeEvent>();
  readonly #optionalKinds = new Set<string>();
  readonly #onChange: (requestUid: string) => void;
  readonly #watchOptional: Watcher;
  readonly watches: Watch[];

  /** `watchOptional` is for kinds that may be uninstalled, which must not make the process unready. */
  constructor(watch: Watcher, watchOptional: Watcher, onChange: (requestUid: string) => void) {
    this.#onChange = onChange;
    this.#watchOptional = watchOptional;
    this.watches = [
      ...[deployments, jobs, pods, networkPolicies].map((resource) =>
        watch({ resource, labelSelector: MADE_BY_REMIT }, this.#sink),
      ),
      ...TELLING_EVENTS.map((reason) =>
        watch({ resource: events, fieldSelector: `reason=${reason}` }, this.#eventSink),
      ),
    ];
  }

  readonly #sink: Sink<Workload> = {
    put: (object) => {
      const owner = requestUidOf(object);
      const known = this.#objects.get(object.metadata.uid);
      if (!owner || (object.metadata.generation ?? 0) < (known?.metadata.generation ?? 0)) return;
      this.#objects.set(slim(object), owner);
      if (object.kind !== networkPolicies.kind) this.#onChange(owner);
    },
    remove: ({ metadata }) => {
      const owner = this.#objects.delete(metadata.uid);
      if (owner) this.#onChange(owner);
    },
  };

  readonly #eventSink: Sink<KubeEvent> = {
    put: (event) => {
      const { name, uid } = event.involvedObject;
      if (!uid || !name?.startsWith(GENERATED_PREFIX)) return;
      this.#events.set(event, uid);
      const subject = this.#objects.get(uid);
      if (subject) this.#onChange(requestUidOf(subject) ?? '');
    },
    remove: ({ metadata }) => void this.#events.delete(metadata.uid),
  };

  /** Starts to watch a kind of workload that not every cluster has. */
  include(resource: Resource): void {
    if (this.#optionalKinds.has(resource.apiVersion)) return;
    this.#optionalKinds.add(resource.apiVersion);
    this.#watchOptional({ resource, labelSelector: MADE_BY_REMIT }, this.#sink);
  }

  /** Takes the answer to a write, if the watch has not brought it yet. */
  written(workload: Workload): void {
    const { uid, generation = 0 } = workload.metadata;
    if (generation > (this.#objects.get(uid)?.metadata.generation ?? -1)) this.#sink.put(workload);
  }

  /** Drops what the API server says is gone. */
  gone = (workload: Workload): void => this.#sink.remove(workload);

  /** What was made for a request. Anyone can copy an annotation, so only its own namespace counts. */
  of<T extends KubeObject = Workload>(request: { namespace?: string; uid?: string }, kind: string): T[] {
    const mine = (object: KubeObject) =>
      object.kind === kind && object.metadata.namespace === request.namespace;
    return this.#objects.in(request.uid).filter(mine) as T[];
  }

  podsOf = (request: { namespace?: string; uid?: string }): Pod[] => this.of<Pod>(request, pods.kind);

  networkPolicies = (): KubeObject[] =>
    this.#objects.all().filter(({ kind }) => kind === networkPolicies.kind);

  /** The latest Event that says why this object does not get on. */
  warningAbout = ({ metadata }: KubeObject): KubeEvent | undefined =>
    this.#events.in(metadata.uid).findLast((event) => event.metadata.namespace === metadata.namespace);
}
