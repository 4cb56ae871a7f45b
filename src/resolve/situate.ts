import { refusal, type Lineage, type Refusal } from '../api/decision.ts';
import type { RequestSpec } from '../api/request.ts';
import type { Metadata } from '../api/resources.ts';
import { sessionIn } from '../policy/quota.ts';
import type { Situation } from '../policy/situation.ts';
import { ancestorsLive, parentEnded } from './caller.ts';
import { expand, type Launchable } from './environments.ts';
import { ownKeys } from './own-keys.ts';
import type { ClusterView } from './view.ts';

export interface Subject extends Partial<Launchable> {
  metadata: Metadata & { namespace: string };
  /** Valid, with its true requester and parent, and without `cancellation`. */
  spec: RequestSpec;
  lineage: Lineage;
  /** Default: the session's state now. */
  sessionState?: Record<string, unknown>;
}

export const UNKNOWN_NAMESPACE = 'is not known; create the namespace first';

/** Looks up the rest of what `decide()` needs. */
export function situate(view: ClusterView, subject: Subject, now: number): Situation | Refusal {
  const { metadata, spec, lineage, launch, template } = subject;
  const { name, namespace } = metadata;
  const namespaceObject = view.namespace(namespace);
  if (!namespaceObject) return refusal('InvalidRequest', 'metadata.namespace', UNKNOWN_NAMESPACE);

  const parent = lineage.ancestors.at(-1);
  if (parent && !ancestorsLive(view, namespace, lineage)) return parentEnded(parent.name);
  const dynamic = parent?.request && view.agent(namespace, parent.name);
  const session = parent && sessionIn(view.ledger(namespace, parent.name), lineage.session, now);

  return {
    metadata: {
      name,
      namespace,
      labels: ownKeys(metadata.labels),
      annotations: ownKeys(metadata.annotations),
    },
    spec: template ? expand(spec, template) : spec,
    lineage,
    parent: parent && {
      serviceAccount: dynamic?.serviceAccount ?? parent.name,
      holds: dynamic?.holdings.items,
    },
    sessionState: subject.sessionState ?? session?.state ?? {},
    namespaceObject,
    launch,
    sharesAccount: template?.serviceAccount === 'parent',
    sandboxInstalled: view.sandboxInstalled(),
    now,
  };
}
