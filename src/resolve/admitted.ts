import { identityRef, type Dropped } from '../api/decision.ts';
import { digest } from '../api/digest.ts';
import type { Scope } from '../api/manifest.ts';
import type { Admitted } from '../api/status.ts';
import { failedRulesOf } from '../policy/evaluation.ts';
import type { Review } from './review.ts';

const SUBJECT_TYPES = { user: 'User', workflow: 'ServiceAccount', agent: 'Agent' } as const;

/** Dropped items are kept for people, in an annotation and in status, and must not crowd out the rest of the object. */
const DROPPED_BYTES = 16 * 1024;

export function boundedDrops(dropped: readonly Dropped[]): Dropped[] {
  let bytes = 0;
  return dropped.filter((entry) => (bytes += Buffer.byteLength(JSON.stringify(entry)) + 1) < DROPPED_BYTES);
}

/** A scope as `status.admitted` spells it out. */
export const scopeFields = (scope: Scope) => ({
  admittedCapabilities: scope.capabilities,
  admittedCredentials: scope.credentials,
  admittedEgress: scope.egress,
  admittedSkills: scope.skills,
  admittedModel: scope.model ?? undefined,
  admittedWorkspace: scope.workspace ?? undefined,
  admittedWorkspaceAccess: scope.workspaceAccess,
});

/** `status.admitted` for an allowed request. */
export function admittedStatus(review: Review & { allowed: true }): Admitted {
  const { manifest, subject, situation } = review;
  const { scope, parent, namespace } = manifest;
  const { root } = subject.lineage;
  return {
    at: new Date(situation.now).toISOString(),
    by: 'dynamic-agent-controller',
    effectiveRequester: identityRef(root),
    effectiveSubject: parent
      ? { type: 'Agent', name: parent.name }
      : { type: SUBJECT_TYPES[root.type], name: root.name },
    parentAgentRef: parent && { namespace, name: parent.name },
    ...scopeFields(scope),
    dropped: boundedDrops(review.dropped),
    manifest,
    lineage: subject.lineage,
    approvals: review.approvals,
    spawn: review.spawn,
    metadata: { labels: situation.metadata.labels, annotations: situation.metadata.annotations },
    sessionState: situation.sessionState,
    template: subject.template,
    specDigest: digest(subject.spec),
    decisionDigest: digest(manifest),
    policies: review.policies,
    failedRules: failedRulesOf(review.reasoning.applicable).map(({ id }) => id),
  };
}
