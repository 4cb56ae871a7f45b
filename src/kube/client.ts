import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import type { KubeObject, Resource, Selection } from '../api/resources.ts';
import { isApiError } from './api-error.ts';
import { type ClusterOptions, loadKubeconfig } from './kubeconfig.ts';
import { type Call, type CallOptions, type Transport, transport } from './transport.ts';

export { ApiError, isApiError } from './api-error.ts';

const PAGE_SIZE = 500;

export interface Reference {
  namespace?: string;
  name: string;
}

/** An object to write. `apiVersion` and `kind` come from the resource. */
interface Body {
  metadata?: Partial<Reference>;
}

export interface ReadOptions extends CallOptions {
  subresource?: string;
}

export interface WriteOptions extends ReadOptions {
  dryRun?: boolean;
}

export interface DeleteOptions extends CallOptions {
  dryRun?: boolean;
  /** `Background` unless stated: the API server's own default for a Job leaves its pods running. */
  propagation?: 'Background' | 'Foreground' | 'Orphan';
  /** Refuses with a 409 if the name now belongs to another object. */
  uid?: string;
  /** Refuses with a 409 if the object has changed. */
  resourceVersion?: string;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
}

/** Speaks raw JSON: the library's models rename or drop fields, such as a NetworkPolicy's `from`. */
export interface KubeClient {
  /** The context's namespace, or `default`. */
  readonly namespace: string;
  readonly config: KubeConfig;
  /** Undefined if there is no such object. */
  get<T = KubeObject>(resource: Resource, at: Reference, options?: ReadOptions): Promise<T | undefined>;
  list<T = KubeObject>(selection: Selection, options?: CallOptions): Promise<T[]>;
  pages<T = KubeObject>(selection: Selection, options?: CallOptions): AsyncIterable<Page<T>>;
  create<T = KubeObject>(resource: Resource, object: object, options?: WriteOptions): Promise<T>;
  replace<T = KubeObject>(resource: Resource, object: object, options?: WriteOptions): Promise<T>;
  /** Server-side apply, which takes over the fields that it states. */
  apply<T = KubeObject>(resource: Resource, object: object, options?: WriteOptions): Promise<T>;
  /** A JSON merge patch. A `metadata.resourceVersion` or `metadata.uid` in it is a precondition. */
  patch<T = KubeObject>(resource: Resource, at: Reference, patch: object, options?: WriteOptions): Promise<T>;
  /** False if it was gone already. */
  delete(resource: Resource, at: Reference, options?: DeleteOptions): Promise<boolean>;
  /** Whether the cluster has this kind, in this version. */
  serves(resource: Resource, options?: CallOptions): Promise<boolean>;
  /** Any call that answers with JSON. */
  request<T>(call: Call): Promise<T>;
  /** Any call. The caller reads the body to its end, or destroys it. */
  stream(call: Call): Promise<IncomingMessage>;
  /** The same client, whose calls all end when the signal aborts, unless they have a signal of their own. */
  until(signal: AbortSignal): KubeClient;
}

export function connect(options: ClusterOptions = {}): KubeClient {
  const config = loadKubeconfig(options);
  return clientOf(config, transport(config, options));
}

function clientOf(config: KubeConfig, stream: Transport): KubeClient {
  const request = async <T>(call: Call) => (await json(await stream(call))) as T;

  const write = <T>(
    method: string,
    path: string,
    body: object,
    options: WriteOptions = {},
    call?: Partial<Call>,
  ) =>
    request<T>({
      ...options,
      ...call,
      method,
      path,
      body,
      query: { ...call?.query, dryRun: dryRun(options) },
    });

  async function* pages<T>({ resource, namespace, ...selectors }: Selection, options?: CallOptions) {
    const { labelSelector, fieldSelector } = selectors;
    let next: string | undefined;
    do {
      const { items, metadata } = await request<{
        items: KubeObject[] | null;
        metadata: { resourceVersion: string; continue?: string };
      }>({
        ...options,
        path: collectionPath(resource, namespace),
        query: { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: next },
      });
      // Items of built-in kinds come without apiVersion and kind.
      yield {
        items: (items ?? []).map((item) => typed(resource, item) as T),
        resourceVersion: metadata.resourceVersion,
      };
      next = metadata.continue;
    } while (next);
  }

  return {
    namespace: config.getContextObject(config.currentContext)?.namespace ?? 'default',
    config,
    request,
    stream,
    pages,
    until: (signal) => clientOf(config, (call) => stream({ ...call, signal: call.signal ?? signal })),

    get: async <T>(resource: Resource, at: Reference, options?: ReadOptions) =>
      unlessMissing(request<T>({ ...options, path: objectPath(resource, at, options?.subresource) })),

    async list<T>(selection: Selection, options?: CallOptions) {
      const all: T[] = [];
      for await (const { items } of pages<T>(selection, options)) all.push(...items);
      return all;
    },

    async create(resource, object: Body, options) {
      const path = options?.subresource
        ? pathOf(resource, object, options)
        : collectionPath(resource, object.metadata?.namespace);
      return write('POST', path, options?.subresource ? object : typed(resource, object), options);
    },

    replace: async (resource, object, options) =>
      write('PUT', pathOf(resource, object, options), typed(resource, object), options),

    apply: async (resource, object, options) =>
      write('PATCH', pathOf(resource, object, options), typed(resource, object), options, {
        contentType: 'application/apply-patch+yaml',
        query: { fieldManager: 'remit', force: true },
      }),

    patch: async (resource, at, patch, options) =>
      write('PATCH', objectPath(resource, at, options?.subresource), patch, options, {
        contentType: 'application/merge-patch+json',
      }),

    async delete(resource, at, options = {}) {
      const body = {
        propagationPolicy: options.propagation ?? 'Background',
        preconditions: { uid: options.uid, resourceVersion: options.resourceVersion },
        // With a body, the API server ignores a delete's query.
        dryRun: options.dryRun ? ['All'] : undefined,
      };
      const path = objectPath(resource, at);
      return (await unlessMissing(request({ ...options, method: 'DELETE', path, body }))) !== undefined;
    },

    async serves(resource, options) {
      const group = await unlessMissing(
        request<{ resources: { name: string }[] }>({ ...options, path: groupPath(resource) }),
      );
      return group?.resources.some(({ name }) => name === resource.plural) ?? false;
    },
  };
}

const dryRun = (options: WriteOptions) => (options.dryRun ? 'All' : undefined);

const typed = ({ apiVersion, kind }: Resource, object: object) => ({ apiVersion, kind, ...object });

async function unlessMissing<T>(answer: Promise<T>): Promise<T | undefined> {
  try {
    return await answer;
  } catch (error) {
    if (isApiError(error, 404)) return undefined;
    throw error;
  }
}

export const groupPath = ({ apiVersion }: Pick<Resource, 'apiVersion'>): string =>
  `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;

export function collectionPath(resource: Resource, namespace?: string): string {
  const scope = resource.namespaced && namespace !== undefined ? `/namespaces/${segment(namespace)}` : '';
  return `${groupPath(resource)}${scope}/${resource.plural}`;
}

export function objectPath(resource: Resource, { namespace, name }: Reference, subresource?: string): string {
  if (resource.namespaced && namespace === undefined) {
    throw new Error(`${resource.kind} "${name}" needs a namespace.`);
  }
  return `${collectionPath(resource, namespace)}/${segment(name)}${subresource ? `/${subresource}` : ''}`;
}

function pathOf(resource: Resource, { metadata }: Body, options?: ReadOptions): string {
  return objectPath(
    resource,
    { namespace: metadata?.namespace, name: metadata?.name ?? '' },
    options?.subresource,
  );
}

/** Names come from users and agents, and must not be able to address anything else. */
function segment(name: string): string {
  if (/^\.{0,2}$|[/%]/.test(name)) throw new Error(`"${name}" is not a valid Kubernetes name.`);
  return encodeURIComponent(name);
}
