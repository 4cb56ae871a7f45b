import PQueue from 'p-queue';
import { componentName } from '../api/names.ts';
import type { StoredRequest } from '../api/request.ts';
import { events } from '../api/resources.ts';
import { type Condition, isFinal, type RequestStatus } from '../api/status.ts';
import { printable, shorten } from '../api/text.ts';
import type { KubeClient } from '../kube/client.ts';
import { conditionOf, type ConditionType, type Why } from './status.ts';

export interface News extends Why {
  type: 'Normal' | 'Warning';
}

export type Announce = (request: StoredRequest, news: News) => void;

/** Past this many unsent Events, new ones are dropped. Status holds the same facts. */
const MAX_BACKLOG = 5000;
const MAX_MESSAGE = 1024;

/** Passing states, and things that did not happen. */
const UNREMARKABLE = new Set([
  'AsRequested',
  'NotRequired',
  'NothingRevoked',
  'Creating',
  'Starting',
  'Ready',
]);
const UNTROUBLING = new Set(['AwaitingApproval', 'Queued', 'ScopeRestored']);

function newsOf({ type, status, reason, message }: Condition): News {
  const good = status === (type === 'Narrowed' || type === 'Revoked' ? 'False' : 'True');
  return { type: good || UNTROUBLING.has(reason) ? 'Normal' : 'Warning', reason, message };
}

/** What `kubectl describe` should show of a change of status. */
export function newsBetween(before: RequestStatus | undefined, after: RequestStatus): News[] {
  if (isFinal(before?.phase)) return [];
  if (isFinal(after.phase)) {
    const { reason = '', message = '' } = after;
    return [{ type: after.phase === 'Failed' ? 'Warning' : 'Normal', reason, message }];
  }
  const isNew = ({ type, reason, message }: Condition) => {
    const earlier = conditionOf(before, type as ConditionType);
    return earlier?.reason !== reason || (type === 'Revoked' && earlier.message !== message);
  };
  return (after.conditions ?? []).filter((each) => isNew(each) && !UNREMARKABLE.has(each.reason)).map(newsOf);
}

/** Sends Events one at a time and in the background, so that they never hold up a workload. */
export function announcer(client: KubeClient, onError: (error: unknown) => void): Announce {
  const backlog = new PQueue({ concurrency: 1 });
  return ({ apiVersion, kind, metadata: { namespace, name, uid } }, { type, reason, message }) => {
    if (backlog.size >= MAX_BACKLOG) return;
    const time = new Date().toISOString();
    const event = {
      metadata: { namespace, generateName: `${name.slice(0, 50).replace(/[-.]+$/, '')}-` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      type,
      reason,
      message: shorten(printable(message), MAX_MESSAGE),
      source: { component: componentName('reconciler') },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    backlog.add(() => client.create(events, event, { timeoutMs: 5000 })).catch(onError);
  };
}
