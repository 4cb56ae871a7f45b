import { ledgerName, type LedgerSpec } from '../api/ledger.ts';
import { agentName } from '../api/manifest.ts';
import { DEFAULT_SYSTEM_NAMESPACE, serviceAccountUser } from '../api/names.ts';
import { ledgers, namespaces, requests, type KubeObject, type Resource } from '../api/resources.ts';
import { admittedStatus } from '../resolve/admitted.ts';
import {
  agentNameOf,
  impersonated,
  POD_NAME,
  serviceAccountOf,
  sessionOf,
  type UserInfo,
} from '../resolve/caller.ts';
import { Inventory } from '../resolve/inventory.ts';
import { reviewCreate, type Review } from '../resolve/review.ts';
import type { ClusterView } from '../resolve/view.ts';
import type { Scenario, Step } from './suite.ts';

/** One request of a scenario, and admission's answer to it. */
export interface Turn {
  step: Step;
  review: ReturnType<typeof reviewCreate>;
}

/** Submits a scenario's parents and then its request, as far as they are admitted, to the webhook's own review. */
export function play(scenario: Scenario, files: ClusterView, defaultTime: number): Turn[] {
  const { namespace, parents = [] } = scenario;
  const now = scenario.time === undefined ? defaultTime : Date.parse(scenario.time);
  const stage = new Inventory([namespaceOf(scenario, files)]);
  const context = { view: staged(files, stage), now, systemNamespace: DEFAULT_SYSTEM_NAMESPACE };

  const turns: Turn[] = [];
  let user = userOf(scenario);
  for (const step of [...parents, scenario]) {
    const name = step === scenario ? 'request' : `parent-${turns.length + 1}`;
    if (step.sessionState ?? step.spawned) stage.put(ledgerOf(step, namespace, user, now));
    const review = reviewCreate(
      { metadata: { name, ...step.metadata, namespace }, spec: step.request },
      user,
      context,
    );
    turns.push({ step, review });
    if (!review.allowed || step === scenario) break;
    user = start(review, `uid-${turns.length}`, stage);
  }
  return turns;
}

/** Policies and projects come from the files, and what a scenario sets up from its own stage. */
const staged = (files: ClusterView, stage: ClusterView): ClusterView => ({
  platformPolicies: () => files.platformPolicies(),
  policies: (namespace) => files.policies(namespace),
  projects: () => files.projects(),
  namespace: (name) => stage.namespace(name),
  agent: (namespace, name) => stage.agent(namespace, name),
  ledger: (namespace, parent) => stage.ledger(namespace, parent),
  sandboxInstalled: () => true,
});

const objectOf = (
  { apiVersion, kind }: Resource,
  rest: Omit<KubeObject, 'apiVersion' | 'kind'>,
): KubeObject => ({ apiVersion, kind, ...rest });

function namespaceOf(
  { namespace: name, namespaceLabels, namespaceAnnotations }: Scenario,
  files: ClusterView,
): KubeObject {
  const { labels, annotations } = files.namespace(name)?.metadata ?? {};
  return objectOf(namespaces, {
    metadata: {
      name,
      labels: { ...labels, ...namespaceLabels },
      annotations: { ...annotations, ...namespaceAnnotations },
    },
  });
}

function userOf({
  namespace,
  requester: { user, serviceAccount = '', groups = [], extra },
}: Scenario): UserInfo {
  const [name = '', home = namespace] = serviceAccount.split('/').reverse();
  const usual = impersonated(user ?? serviceAccountUser(home, name));
  return { ...usual, groups: [...groups, ...(usual.groups ?? [])], extra };
}

function ledgerOf(
  { sessionState: state = {}, spawned = {} }: Step,
  namespace: string,
  user: UserInfo,
  now: number,
): KubeObject {
  const { inSession: created = 0, lastHour = 0, running = 0 } = spawned;
  const parent = agentNameOf(serviceAccountOf(user.username)?.name ?? '', user);
  const time = new Date(now).toISOString();
  const spec: LedgerSpec = {
    namespace,
    parent,
    recent: Array<string>(lastHour).fill(time),
    active: Array<string>(running).fill('uid'),
    sessions: [{ id: sessionOf(user), created, state, lastUsed: time }],
  };
  return objectOf(ledgers, { metadata: { name: ledgerName(namespace, parent) }, spec });
}

/** Stores an admitted request as running, and gives the identity of its pod. */
function start(review: Review & { allowed: true }, uid: string, stage: Inventory): UserInfo {
  const { manifest, subject } = review;
  const { namespace, workloadType, sharedServiceAccount } = manifest;
  const name = agentName(manifest, uid);
  stage.put(
    objectOf(requests, {
      metadata: { ...subject.metadata, uid },
      spec: subject.spec,
      status: {
        phase: 'Running',
        admitted: admittedStatus(review),
        generatedAgent: { name, namespace, workloadType },
      },
    }),
  );
  return {
    ...impersonated(serviceAccountUser(namespace, sharedServiceAccount ?? name)),
    extra: { [POD_NAME]: [`${name}-0`] },
  };
}
