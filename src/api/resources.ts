export const GROUP = 'agent.rossoctl.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

/** A kind of Kubernetes object, with what it takes to address one. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

/** Metadata as JSON carries it: times are RFC 3339 strings. */
export interface Metadata {
  name: string;
  namespace?: string;
  generateName?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec?: unknown;
  status?: unknown;
}

/** Some objects of one resource: all of them, those of a namespace, or those that match. */
export interface Selection {
  resource: Resource;
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

/** Where lists and watches deliver objects. */
export interface Sink<T = KubeObject> {
  put(object: T): void;
  remove(object: KubeObject): void;
}

const resource = (apiVersion: string, kind: string, plural: string, namespaced = true): Resource => ({
  apiVersion,
  kind,
  plural,
  namespaced,
});

export const requests = resource(API_VERSION, 'DynamicAgentRequest', 'dynamicagentrequests');
export const platformPolicies = resource(API_VERSION, 'PlatformAgentPolicy', 'platformagentpolicies', false);
export const namespacePolicies = resource(API_VERSION, 'AgentPolicy', 'agentpolicies');
export const projects = resource(API_VERSION, 'AgentProject', 'agentprojects', false);
export const ledgers = resource(API_VERSION, 'SpawnLedger', 'spawnledgers', false);

export const namespaces = resource('v1', 'Namespace', 'namespaces', false);
export const configMaps = resource('v1', 'ConfigMap', 'configmaps');
export const secrets = resource('v1', 'Secret', 'secrets');
export const serviceAccounts = resource('v1', 'ServiceAccount', 'serviceaccounts');
export const services = resource('v1', 'Service', 'services');
export const pods = resource('v1', 'Pod', 'pods');
export const claims = resource('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims');
export const events = resource('v1', 'Event', 'events');
export const deployments = resource('apps/v1', 'Deployment', 'deployments');
export const jobs = resource('batch/v1', 'Job', 'jobs');
export const networkPolicies = resource('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies');
export const endpointSlices = resource('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices');
export const leases = resource('coordination.k8s.io/v1', 'Lease', 'leases');
export const tokenReviews = resource('authentication.k8s.io/v1', 'TokenReview', 'tokenreviews', false);
export const accessReviews = resource(
  'authorization.k8s.io/v1',
  'SubjectAccessReview',
  'subjectaccessreviews',
  false,
);
export const crds = resource(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  false,
);

export const agentRuntimes = resource(API_VERSION, 'AgentRuntime', 'agentruntimes');
export const httpRoutes = resource('gateway.networking.k8s.io/v1', 'HTTPRoute', 'httproutes');
/** In order of preference. */
export const SANDBOX_VERSIONS = ['v1beta1', 'v1alpha1'] as const;
export const SANDBOX_CRD = 'sandboxes.agents.x-k8s.io';
export const sandboxes = (version: (typeof SANDBOX_VERSIONS)[number]): Resource =>
  resource(`agents.x-k8s.io/${version}`, 'Sandbox', 'sandboxes');

export const isPolicy = ({ kind }: { kind: string }): boolean =>
  kind === platformPolicies.kind || kind === namespacePolicies.kind;
