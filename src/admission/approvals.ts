import { refusal, type Refusal } from '../api/decision.ts';
import { ANNOTATION } from '../api/names.ts';
import type { StoredRequest } from '../api/request.ts';
import { accessReviews, GROUP, requests } from '../api/resources.ts';
import { shorten } from '../api/text.ts';
import type { KubeClient } from '../kube/client.ts';
import { mayApprove, outstanding } from '../policy/approvals.ts';
import { serviceAccountOf, type UserInfo } from '../resolve/caller.ts';
import { approvalRecords, signApproval, Verdict, verifiedApprovals } from '../signing/approval.ts';
import type { Admission } from './context.ts';
import type { AdmissionRequest } from './protocol.ts';

const notAllowed = (message: string) =>
  refusal('ApprovalNotAllowed', `metadata.annotations[${ANNOTATION.verdict}]`, message);

/** The records that an update may leave: those stored, and one more if admission signed it for this caller and request. */
export async function approvalsAfter(
  { keys }: Admission,
  { object, userInfo }: AdmissionRequest,
  stored: StoredRequest,
): Promise<string | undefined> {
  const before = approvalRecords(stored);
  const after = approvalRecords(object);
  const added = after.at(-1);
  if (added !== undefined && !before.includes(added)) {
    const [approval] = await verifiedApprovals(keys.current, stored, [added]);
    if (approval?.approver === userInfo.username) return [...before, added].join(' ');
  }
  return stored.metadata.annotations?.[ANNOTATION.approvals];
}

/** Checks the approver, and returns the request's records with their verdict added. */
export async function recordVerdict(
  admission: Admission,
  request: AdmissionRequest,
  stored: StoredRequest,
  written: string,
): Promise<string | undefined | Refusal> {
  const { username, groups = [] } = request.userInfo;
  const { metadata, status: { phase, admitted } = {} } = stored;
  const verdict = Verdict.safeParse(written).data;
  if (!verdict) return notAllowed('must be approve or reject');

  const given = await verifiedApprovals(admission.keys.current, stored);
  const pending = admitted && phase === 'Admitted' ? outstanding(admitted.approvals, given) : [];
  if (!admitted || pending.length === 0 || given.some((each) => each.verdict === 'reject'))
    return notAllowed('this request is not waiting for approval');
  if (serviceAccountOf(username)) return notAllowed('only a person can answer, not a ServiceAccount');
  if (admitted.lineage.root.type === 'user' && admitted.lineage.root.name === username) {
    return notAllowed(
      'you cannot answer for your own request, or for one that your agent made; ask someone else',
    );
  }
  if (!(await hasVerbApprove(admission.client, request.userInfo, metadata))) {
    return notAllowed(`${username} lacks the verb approve on ${requests.plural} in ${metadata.namespace}`);
  }
  if (!pending.some((requirement) => mayApprove(requirement, groups))) {
    return notAllowed(
      `an approver must be in one of the groups ${pending.flatMap(({ approverGroups }) => approverGroups).join(', ')}`,
    );
  }
  if (verdict === 'approve' && given.some(({ approver }) => approver === username))
    return notAllowed('you have approved already; someone else must too');
  // A record from a dry run could be sent back as a real one.
  if (request.dryRun) return metadata.annotations?.[ANNOTATION.approvals];

  const { namespace, name, uid } = metadata;
  const reason = request.object.metadata.annotations?.[ANNOTATION.verdictReason];
  const facts = { uid, decision: admitted.decisionDigest, verdict, approver: username };
  const record = signApproval(admission.keys.current, {
    v: 1,
    iat: Math.floor(Date.now() / 1000),
    ...facts,
    groups: groups.filter((group) =>
      admitted.approvals.some(({ approverGroups }) => approverGroups.includes(group)),
    ),
    reason: reason && shorten(reason, 512),
  });
  admission.record({ event: 'approval', namespace, name, ...facts });
  return [...approvalRecords(stored), record].join(' ');
}

/** Some clouds' authorizers decide by `extra`, so the whole identity is passed on. */
async function hasVerbApprove(
  client: KubeClient,
  { username, ...identity }: UserInfo,
  { namespace, name }: StoredRequest['metadata'],
): Promise<boolean> {
  const resourceAttributes = { verb: 'approve', group: GROUP, resource: requests.plural, namespace, name };
  const answer = await client.create<{ status: { allowed: boolean } }>(accessReviews, {
    spec: { user: username, ...identity, resourceAttributes },
  });
  return answer.status.allowed;
}
