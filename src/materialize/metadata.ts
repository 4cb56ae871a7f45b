import { digest } from '../api/digest.ts';
import { lineageLabels, type Manifest, toLabelValue } from '../api/manifest.ts';
import { ANNOTATION, LABEL } from '../api/names.ts';
import { type Metadata, requests, type Resource } from '../api/resources.ts';
import type { Agent, Planned, Role } from './plan.ts';

/** Marks skills, and what Rossoctl's operator has taken on. Only the operator may put it on a Deployment. */
export const TYPE_LABEL = 'rossoctl.io/type';

export function withoutGaps(entries: Record<string, string | undefined>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(entries).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
}

/** Picks the agent's pods. */
export const selector = ({ name }: Agent) => ({ [LABEL.name]: name });

/** Finds what belongs to one run, without claiming that Remit made it. */
export const runLabels = (manifest: Manifest) => ({
  [LABEL.request]: toLabelValue(manifest.name),
  ...lineageLabels(manifest),
});

function labels(agent: Agent): Record<string, string> {
  const { manifest } = agent;
  const { authBridge } = manifest;
  return withoutGaps({
    ...selector(agent),
    'app.kubernetes.io/component': 'agent',
    'app.kubernetes.io/managed-by': 'rossoctl-operator',
    [LABEL.dynamicAgent]: 'true',
    [LABEL.mode]: manifest.mode,
    ...runLabels(manifest),
    'rossoctl.io/framework': manifest.framework,
    'rossoctl.io/workload-type': manifest.workloadType,
    [`protocol.rossoctl.io/${manifest.protocol}`]: '',
    'rossoctl.io/inject': authBridge ? 'enabled' : 'disabled',
    // Rossoctl's webhook adds SPIRE unless it is told not to.
    ...(authBridge?.spireEnabled
      ? { 'rossoctl.io/spire': 'enabled' }
      : authBridge && { 'rossoctl.io/spiffe-helper-inject': 'false' }),
  });
}

function annotations({ manifest, uid }: Agent): Record<string, string> {
  const { capabilities, skills } = manifest.scope;
  return withoutGaps({
    [ANNOTATION.requestUid]: uid,
    [ANNOTATION.requester]: manifest.requester,
    [ANNOTATION.parentSession]: manifest.parent?.session,
    [ANNOTATION.capabilitiesHash]: digest(capabilities),
    [ANNOTATION.taskHash]: manifest.task?.hash,
    'rossoctl.io/skills': skills.length > 0 ? JSON.stringify(skills) : undefined,
  });
}

/** What traces an object, or a pod, to its request. */
export const marks = (agent: Agent, moreLabels?: Record<string, string>) => ({
  labels: { ...labels(agent), ...moreLabels },
  annotations: annotations(agent),
});

/** An object that is named as the agent, marked and owned by the request, unless `metadata` says otherwise. */
export function planned(
  agent: Agent,
  role: Role,
  resource: Resource,
  body: object,
  metadata: Partial<Metadata> = {},
): Planned {
  const { manifest, name, uid } = agent;
  const owner = { apiVersion: requests.apiVersion, kind: requests.kind, name: manifest.name, uid };
  return {
    role,
    resource,
    object: {
      apiVersion: resource.apiVersion,
      kind: resource.kind,
      metadata: {
        name,
        namespace: manifest.namespace,
        ownerReferences: [{ ...owner, controller: true }],
        ...metadata,
        ...marks(agent, metadata.labels),
      },
      ...body,
    },
  };
}
