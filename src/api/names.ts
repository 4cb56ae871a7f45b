const key = <Name extends string>(name: Name) => `rossoctl.io/${name}` as const;

/** Written by admission when a request is created, and never changed afterwards. */
export const STAMPED = {
  requester: key('requester-ref'),
  scope: key('admitted-scope'),
  dropped: key('dropped-scope'),
  capabilitiesHash: key('admitted-capabilities-hash'),
  taskHash: key('task-hash'),
  parentSession: key('parent-session-ref'),
  stamp: key('admission-stamp'),
} as const;

export const ANNOTATION = {
  ...STAMPED,
  /** Set to `approve` or `reject` by an approver. Admission turns it into a signed record. */
  verdict: key('verdict'),
  verdictReason: key('verdict-reason'),
  /** The signed records, separated by spaces. Only admission appends to it. */
  approvals: key('approvals'),
  /** A JSON list of the capabilities and hosts that the gateway refused. Only the gateway writes it. */
  refused: key('refused-scope'),
  /** On generated objects. */
  requestUid: key('dynamic-request-uid'),
} as const;

/** On requests (for run history) and on what is generated from them. */
export const LINEAGE_LABEL = {
  parentAgent: key('parent-agent'),
  parentNamespace: key('parent-namespace'),
  parentRun: key('parent-run'),
  organization: key('organization'),
  project: key('project'),
  environment: key('environment'),
  agent: key('agent'),
} as const;

export const LABEL = {
  ...LINEAGE_LABEL,
  dynamicAgent: key('dynamic-agent'),
  request: key('dynamic-request'),
  mode: key('dynamic-mode'),
  name: 'app.kubernetes.io/name',
} as const;

export const FINALIZER = key('dynamic-agent-cleanup');

/** Everything that Remit makes in a tenant's namespace has a name that starts with this. */
export const GENERATED_PREFIX = 'dyn-';

/** The audience of the tokens that agents show to the gateway. */
export const AUDIENCE = 'remit';

export const DEFAULT_SYSTEM_NAMESPACE = 'remit-system';

/** The ConfigMap in Remit's namespace that holds the public keys of stamps and approvals. */
export const PUBLIC_KEYS = { configMap: 'remit-stamp-keys', key: 'jwks.json' } as const;

export type Component = 'webhook' | 'reconciler' | 'gateway';

/** The name of a component's ServiceAccount, Deployment and Service, and its `app.kubernetes.io/name`. */
export const componentName = (component: Component): string => `remit-${component}`;

export const serviceAccountUser = (namespace: string, name: string): string =>
  `system:serviceaccount:${namespace}:${name}`;

export const componentUser = (component: Component, systemNamespace: string): string =>
  serviceAccountUser(systemNamespace, componentName(component));

/** What a generated name ends in: six hex digits that a Deployment's pod template hash, which is in its pods' names, cannot be. */
export const AGENT_HASH = /(?![4-9bcdf]{6})[0-9a-f]{6}/;
