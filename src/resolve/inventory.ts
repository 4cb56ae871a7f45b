import { ledgerName, type Ledger, type LedgerSpec } from '../api/ledger.ts';
import { byName } from '../api/lists.ts';
import type { StoredRequest } from '../api/request.ts';
import {
  crds,
  ledgers,
  namespacePolicies,
  namespaces,
  platformPolicies,
  projects,
  requests,
  SANDBOX_CRD,
  type KubeObject,
  type Metadata,
  type Resource,
  type Selection,
  type Sink,
} from '../api/resources.ts';
import { Phase } from '../api/status.ts';
import { compilePolicy, type Policy } from '../policy/compile.ts';
import { compileProject, type Project } from '../policy/project.ts';
import type { Policies, Situation } from '../policy/situation.ts';
import { holdingsOf } from '../scope/holdings.ts';
import { ownKeys } from './own-keys.ts';
import type { ClusterView, DynamicAgent } from './view.ts';

/** The phases in which a request can be a parent. */
const RUNNING: unknown[] = ['Materializing', 'Running'] satisfies Phase[];

/** Most stored requests have ended. A field selector has no "or", so it lists the other phases. */
const ONLY_RUNNING = ['', ...Phase.options]
  .flatMap((phase) => (RUNNING.includes(phase) ? [] : `status.phase!=${phase}`))
  .join();

/** The objects that make up a view: of the whole cluster, or of what one namespace's decisions need. */
export function viewSelections(namespace?: string): Selection[] {
  return [
    { resource: platformPolicies },
    { resource: namespacePolicies, namespace },
    { resource: namespaces, fieldSelector: namespace && `metadata.name=${namespace}` },
    { resource: projects },
    { resource: ledgers },
    { resource: requests, namespace, fieldSelector: ONLY_RUNNING },
    { resource: crds, fieldSelector: `metadata.name=${SANDBOX_CRD}` },
  ];
}

/** The part of them that is of these kinds. */
export const selectionsOf = (kinds: readonly Resource[], namespace?: string): Selection[] =>
  viewSelections(namespace).filter(({ resource }) => kinds.includes(resource));

/** A view that is fed objects one by one. It keeps them compiled and indexed, and of a request only what its children need. */
export class Inventory implements ClusterView, Sink {
  /** By namespace, with the platform's under the empty name. */
  readonly #policies = new Map<string, Policy[]>();
  readonly #namespaces = new Map<string, Situation['namespaceObject']>();
  readonly #agents = new Map<string, DynamicAgent>();
  /** The key in `#agents` of each request's agent. */
  readonly #agentKeys = new Map<string, string>();
  readonly #ledgers = new Map<string, LedgerSpec>();
  readonly #projects = new Map<string, Project>();
  readonly #offline: boolean;
  #sandboxInstalled = false;

  /** `offline`: the objects come from files, so any namespace exists, without labels, and so does the Sandbox CRD. */
  constructor(objects: Iterable<KubeObject> = [], { offline = false } = {}) {
    this.#offline = offline;
    for (const object of objects) this.put(object);
  }

  put(object: KubeObject): void {
    const { name } = object.metadata;
    this.remove(object);
    switch (object.kind) {
      case platformPolicies.kind:
      case namespacePolicies.kind:
        this.#setPolicies(object, (others) => [...others, compilePolicy(object)].sort(byName));
        break;
      case namespaces.kind:
        this.#namespaces.set(name, namespaceObject(object.metadata));
        break;
      case requests.kind:
        this.#putRequest(object as StoredRequest);
        break;
      case ledgers.kind:
        this.#ledgers.set(name, (object as Ledger).spec);
        break;
      case projects.kind:
        this.#projects.set(name, compileProject(object));
        break;
      case crds.kind:
        this.#sandboxInstalled ||= name === SANDBOX_CRD;
    }
  }

  remove(object: KubeObject): void {
    const { name, namespace = '' } = object.metadata;
    switch (object.kind) {
      case platformPolicies.kind:
      case namespacePolicies.kind:
        this.#setPolicies(object, (all) => all.filter((policy) => policy.name !== name));
        break;
      case namespaces.kind:
        this.#namespaces.delete(name);
        break;
      case requests.kind:
        this.#agents.delete(this.#agentKeys.get(`${namespace}/${name}`) ?? '');
        this.#agentKeys.delete(`${namespace}/${name}`);
        break;
      case ledgers.kind:
        this.#ledgers.delete(name);
        break;
      case projects.kind:
        this.#projects.delete(name);
        break;
      case crds.kind:
        this.#sandboxInstalled &&= name !== SANDBOX_CRD;
    }
  }

  platformPolicies(): readonly Policy[] {
    return this.#policies.get('') ?? [];
  }

  policies(namespace: string): Policies {
    return {
      platform: this.platformPolicies(),
      namespace: (namespace && this.#policies.get(namespace)) || [],
    };
  }

  namespace(name: string): Situation['namespaceObject'] | undefined {
    return this.#namespaces.get(name) ?? (this.#offline ? namespaceObject({ name }) : undefined);
  }

  agent(namespace: string, name: string): DynamicAgent | undefined {
    return this.#agents.get(`${namespace}/${name}`);
  }

  ledger(namespace: string, parent: string): LedgerSpec | undefined {
    return this.#ledgers.get(ledgerName(namespace, parent));
  }

  projects(): Iterable<Project> {
    return this.#projects.values();
  }

  sandboxInstalled(): boolean {
    return this.#offline || this.#sandboxInstalled;
  }

  #setPolicies({ kind, metadata }: KubeObject, change: (policies: Policy[]) => Policy[]): void {
    const key = kind === platformPolicies.kind ? '' : metadata.namespace || 'default';
    const policies = change(this.#policies.get(key) ?? []);
    if (policies.length > 0) this.#policies.set(key, policies);
    else this.#policies.delete(key);
  }

  #putRequest({ metadata, spec, status = {} }: StoredRequest): void {
    const { admitted, generatedAgent, phase, revoked } = status;

    if (
      !admitted ||
      !generatedAgent ||
      !RUNNING.includes(phase) ||
      spec.cancellation?.requested ||
      metadata.deletionTimestamp
    )
      return;

    const { manifest, lineage } = admitted;
    const key = `${metadata.namespace}/${generatedAgent.name}`;
    this.#agentKeys.set(`${metadata.namespace}/${metadata.name}`, key);
    this.#agents.set(key, {
      name: generatedAgent.name,
      request: { name: metadata.name, uid: metadata.uid },
      lineage,
      holdings: holdingsOf(manifest, revoked),
      serviceAccount: manifest.sharedServiceAccount ?? generatedAgent.name,
      launch: manifest.launch,
    });
  }
}

/** The API server adds the label with the name, so a Namespace from a file has it too. */
function namespaceObject({ name, labels, annotations }: Metadata): Situation['namespaceObject'] {
  return {
    metadata: {
      name,
      labels: { ...labels, 'kubernetes.io/metadata.name': name },
      annotations: ownKeys(annotations),
    },
  };
}
