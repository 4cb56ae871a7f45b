import { refusal, type Identity, type Lineage, type Refusal } from '../api/decision.ts';
import { sha256 } from '../api/digest.ts';
import { AGENT_HASH, componentUser, GENERATED_PREFIX, serviceAccountUser } from '../api/names.ts';
import type { RequestSpec } from '../api/request.ts';
import type { ClusterView, DynamicAgent } from './view.ts';

/** An authenticated caller, as admission reviews and token reviews give it. */
export interface UserInfo {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export const POD_NAME = 'authentication.kubernetes.io/pod-name';
const POD_UID = 'authentication.kubernetes.io/pod-uid';

export function serviceAccountOf(username: string): { namespace: string; name: string } | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(username) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** Who the API server takes `kubectl --as` for. */
export function impersonated(username: string, groups: string[] = []): UserInfo {
  const account = serviceAccountOf(username);
  const stated =
    account && groups.length === 0
      ? ['system:serviceaccounts', `system:serviceaccounts:${account.namespace}`]
      : groups;
  return { username, groups: [...new Set([...stated, 'system:authenticated'])] };
}

const ENDS_IN_HASH = new RegExp(`-${AGENT_HASH.source}$`);

/**
 * The agent behind a ServiceAccount's token. A child on its parent's account is recognised as itself by its pod, whose
 * name is its Job's with a suffix; so it does not become its parent even when its own request is gone.
 */
export function agentNameOf(account: string, { extra }: UserInfo): string {
  const pod = extra?.[POD_NAME]?.[0] ?? account;
  const job = pod.slice(0, Math.max(0, pod.lastIndexOf('-')));
  return pod !== account && job.startsWith(GENERATED_PREFIX) && ENDS_IN_HASH.test(job) ? job : account;
}

/** A session comes from the token: its pod, its `sid` claim or else its account. The harness's header only divides it. */
export function sessionOf(user: UserInfo, { sid, header }: { sid?: string; header?: string } = {}): string {
  const short = (text: string) => sha256(text).slice(0, 16);
  const pod = user.extra?.[POD_UID]?.[0];
  const base = pod ? `pod-${pod}` : sid ? `sid-${short(sid)}` : `account-${short(user.username)}`;
  return header ? `${base}.${short(header)}` : base;
}

/** The agent, if it and all its ancestors are alive. Uids are compared, so a new request under an old name is a stranger. */
export function livingAgent(view: ClusterView, namespace: string, name: string): DynamicAgent | undefined {
  const agent = view.agent(namespace, name);
  return agent && ancestorsLive(view, namespace, agent.lineage) ? agent : undefined;
}

export const ancestorsLive = (view: ClusterView, namespace: string, { ancestors }: Lineage): boolean =>
  ancestors.every(
    ({ name, request }) => !request || view.agent(namespace, name)?.request.uid === request.uid,
  );

/** Who is asking, with the two fields of the spec that say so. */
export interface Requester extends Pick<RequestSpec, 'parent'> {
  requester: Required<NonNullable<RequestSpec['requester']>>;
  lineage: Lineage;
}

const untrusted = (message: string) => refusal('UntrustedParent', 'spec.parent', message);

/** `claim` is the request's `spec.parent`. It is believed from the gateway, and from the agent that it names. */
export function identify(
  view: ClusterView,
  user: UserInfo,
  namespace: string,
  claim: RequestSpec['parent'],
  systemNamespace: string,
): Requester | Refusal {
  const claimed = claim?.agentRef?.name;
  if (user.username === componentUser('gateway', systemNamespace)) {
    if (!claimed || !claim.sessionRef)
      return untrusted('the gateway must name the agent and session that it speaks for');
    const account = view.agent(namespace, claimed)?.serviceAccount ?? claimed;
    return asParent(
      view,
      impersonated(serviceAccountUser(namespace, account)),
      namespace,
      claimed,
      claim.sessionRef,
    );
  }

  const account = serviceAccountOf(user.username);
  const agent = account && agentNameOf(account.name, user);
  if (!account || !agent || (!agent.startsWith(GENERATED_PREFIX) && isWorkflow(view, account))) {
    if (claimed !== undefined || claim?.sessionRef !== undefined) {
      return untrusted('only an agent, or the gateway on its behalf, can name a parent; remove spec.parent');
    }
    const type = account ? 'workflow' : 'user';
    const root = identityOf(user, { type, namespace: '', name: user.username, ...account });
    return { requester: { type, subject: user.username }, lineage: { root, ancestors: [] } };
  }

  if (account.namespace !== namespace) {
    const message = `an agent creates subagents only in its own namespace, ${account.namespace}; if this ServiceAccount is a workflow, list it under workflows in a platform policy`;
    return refusal('SpawnNotAllowed', 'metadata.namespace', message);
  }
  if (claimed !== undefined && claimed !== agent)
    return untrusted(`the caller is the agent ${agent}, not ${claimed}; remove spec.parent`);
  return asParent(view, user, namespace, agent, sessionOf(user));
}

function asParent(
  view: ClusterView,
  user: UserInfo,
  namespace: string,
  name: string,
  session: string,
): Requester | Refusal {
  const fields = {
    requester: { type: 'agent', subject: user.username },
    parent: { agentRef: { name }, sessionRef: session },
  } as const;
  if (!name.startsWith(GENERATED_PREFIX)) {
    return {
      ...fields,
      lineage: { root: identityOf(user, { type: 'agent', namespace, name }), ancestors: [{ name }], session },
    };
  }
  const agent = livingAgent(view, namespace, name);
  if (!agent || serviceAccountUser(namespace, agent.serviceAccount) !== user.username)
    return parentEnded(name);
  const { root, ancestors } = agent.lineage;
  return {
    ...fields,
    lineage: { root, ancestors: [...ancestors, { name, request: agent.request }], session },
  };
}

export const parentEnded = (name: string): Refusal =>
  untrusted(
    `the agent ${name}, or one of its ancestors, is not running any more, so it can have no children`,
  );

const identityOf = (
  { groups = [], extra = {} }: UserInfo,
  who: Omit<Identity, 'groups' | 'extra'>,
): Identity => ({ groups, extra, ...who });

/** Whatever their `match` says, since `match` may itself ask what kind of requester this is. */
const isWorkflow = (view: ClusterView, { namespace, name }: { namespace: string; name: string }) =>
  view
    .platformPolicies()
    .some((policy) => policy.enforced && policy.workflows.covers(`${namespace}/${name}`));
