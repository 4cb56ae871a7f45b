import { decodeJwt } from 'jose';
import type { ApprovalRequirement, Dropped, Lineage } from '../api/decision.ts';
import type { Scope } from '../api/manifest.ts';
import { STAMPED } from '../api/names.ts';
import type { StoredRequest } from '../api/request.ts';
import { isFinal, type Phase } from '../api/status.ts';
import { outstanding } from '../policy/approvals.ts';
import { type Approval, approvalRecords } from '../signing/approval.ts';
import { readStamp } from '../signing/stamp.ts';

interface Admission {
  lineage: Lineage;
  scope: Scope;
  dropped: Dropped[];
  approvals: ApprovalRequirement[];
}

/** What was decided: from status, or from the stamp until the reconciler has written that. */
export function admissionOf({ metadata, status }: StoredRequest): Admission | undefined {
  if (status?.admitted) return { ...status.admitted, scope: status.admitted.manifest.scope };
  try {
    const { claims, ceiling } = readStamp(metadata);
    const dropped = JSON.parse(metadata.annotations?.[STAMPED.dropped] ?? '[]') as Dropped[];
    return { ...ceiling, lineage: claims.lineage, dropped };
  } catch {
    return undefined;
  }
}

/** This only informs. The reconciler, which acts on approvals, verifies them. */
function approvers(request: StoredRequest): Approval[] {
  return approvalRecords(request).flatMap((record) => {
    try {
      const approval = decodeJwt<Approval>(record);
      return approval.verdict === 'approve' && approval.uid === request.metadata.uid ? approval : [];
    } catch {
      return [];
    }
  });
}

function adviceOn({ spec, status }: StoredRequest, phase: Phase, awaitsApproval: boolean): string {
  if (isFinal(phase)) return status?.message ?? `The subagent has ended as ${phase}.`;
  const state = spec.cancellation?.requested
    ? 'The subagent is being cancelled.'
    : awaitsApproval
      ? 'The subagent starts once a person has approved it.'
      : (status?.message ?? 'The subagent is running in the background.');
  return `${state.replace(/\.?$/, '.')} Call get_subagent_status with waitSeconds for the outcome.`;
}

const UNSTARTED: readonly Phase[] = ['Pending', 'Admitted'];

/** How a subagent stands, for its parent. */
export function reportOn(request: StoredRequest) {
  const { metadata, status = {} } = request;
  const { phase = 'Pending', generatedAgent: agent } = status;
  const { scope = null, dropped = [], approvals = [] } = admissionOf(request) ?? {};
  const pendingApprovals = UNSTARTED.includes(phase) ? outstanding(approvals, approvers(request)) : [];
  return {
    requestName: metadata.name,
    phase,
    reason: status.reason,
    message: adviceOn(request, phase, pendingApprovals.length > 0),
    materializationPhase: status.materialization?.phase ?? 'Pending',
    executionPhase: status.execution?.phase ?? 'Pending',
    result: status.result ?? null,
    artifactRef: status.artifactRef ?? null,
    generatedAgentRef: agent
      ? { namespace: agent.namespace, name: agent.name, workloadType: agent.workloadType }
      : null,
    // A stamp is no grant once the reconciler has refused the request.
    admitted: isFinal(phase) && !status.admitted ? null : scope,
    ...(status.reason === 'SpawnLimitReached' && { final: true }),
    dropped,
    revoked: status.revoked ?? [],
    observedMissingCapabilities: status.observedMissingCapabilities ?? [],
    pendingApprovals,
  };
}

export type Report = ReturnType<typeof reportOn> & { warnings?: string[]; artifact?: string };
