import { agentName } from '../../src/api/manifest.ts';
import { DEFAULT_SYSTEM_NAMESPACE, serviceAccountUser } from '../../src/api/names.ts';
import type { PolicySpec } from '../../src/api/policy.ts';
import type { RequestSpec, StoredRequest } from '../../src/api/request.ts';
import {
  API_VERSION,
  type KubeObject,
  namespacePolicies,
  platformPolicies,
  requests,
} from '../../src/api/resources.ts';
import { admittedStatus } from '../../src/resolve/admitted.ts';
import { impersonated, type UserInfo } from '../../src/resolve/caller.ts';
import { Inventory } from '../../src/resolve/inventory.ts';
import { reviewCreate } from '../../src/resolve/review.ts';

export const IMAGE = 'ghcr.io/example/agent:1';
export const NOW = Date.parse('2027-01-05T12:00:00Z');

export const platformPolicy = (spec: PolicySpec, name = 'base'): KubeObject => ({
  apiVersion: API_VERSION,
  kind: platformPolicies.kind,
  metadata: { name },
  spec,
});

export const namespacePolicy = (spec: PolicySpec, name = 'team', namespace = 'team1'): KubeObject => ({
  apiVersion: API_VERSION,
  kind: namespacePolicies.kind,
  metadata: { name, namespace },
  spec,
});

/** A rule that allows all that a wildcard can. */
export const EVERYTHING = {
  name: 'everything',
  images: ['*'],
  features: ['route', 'command', 'authBridge', 'externalSkills', 'sharedServiceAccount'],
  capabilities: ['*'],
  credentials: ['*'],
  egress: ['*'],
  skills: ['*'],
  models: ['*'],
  workspaces: ['*'],
  workspaceAccess: 'readWrite',
  configMaps: ['*'],
  imagePullSecrets: ['*'],
  audiences: ['*'],
} satisfies NonNullable<PolicySpec['allow']>[number];

/** A spec with an image, and whatever else is given. */
export const specOf = (spec: RequestSpec = {}): RequestSpec => ({
  ...spec,
  agent: { image: { containerImage: IMAGE }, ...spec.agent },
});

export const taskOf = (spec: RequestSpec = {}): RequestSpec =>
  specOf({ mode: 'subagent', task: { prompt: 'Work.' }, ...spec });

export const accountOf = (name: string, namespace = 'team1'): UserInfo =>
  impersonated(serviceAccountUser(namespace, name));

/** A cluster that exists only as a view, in which requests are decided and started as the servers would. */
export function world(...objects: KubeObject[]) {
  const view = new Inventory(objects, { offline: true });
  let started = 0;

  const ask = (
    spec: unknown,
    user = impersonated('alice'),
    { name = 'request', namespace = 'team1', now = NOW } = {},
  ) =>
    reviewCreate({ metadata: { name, namespace }, spec }, user, {
      view,
      now,
      systemNamespace: DEFAULT_SYSTEM_NAMESPACE,
    });

  /** Admits a request and puts it in the view as running. */
  function start(spec: RequestSpec, user?: UserInfo, name = `agent-${started}`) {
    const review = ask(spec, user, { name });
    if (!review.allowed) throw new Error(JSON.stringify(review.refusals));
    const { manifest } = review;
    const uid = `uid-${started++}`;
    const admitted = admittedStatus(review);
    const generatedAgent = {
      name: agentName(manifest, uid),
      namespace: 'team1',
      workloadType: manifest.workloadType,
    };
    const request: StoredRequest = {
      apiVersion: API_VERSION,
      kind: requests.kind,
      metadata: { name, namespace: 'team1', uid, resourceVersion: '1', creationTimestamp: admitted.at },
      spec: review.subject.spec,
      status: { phase: 'Running', admitted, generatedAgent },
    };
    view.put(request);
    return { request, admitted, manifest, name: generatedAgent.name, user: accountOf(generatedAgent.name) };
  }

  return { view, ask, start };
}

type Answer = ReturnType<ReturnType<typeof world>['ask']>;

export const reasonsOf = ({ refusals }: Answer): string[] =>
  refusals.map(({ reason, field }) => `${reason} ${field}`);

export function manifestOf(answer: Answer) {
  if (!answer.allowed) throw new Error(`refused: ${JSON.stringify(answer.refusals)}`);
  return answer.manifest;
}
