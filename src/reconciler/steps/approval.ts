import { outstanding } from '../../policy/approvals.ts';
import { type Approval, approvalRecords, verifiedApprovals } from '../../signing/approval.ts';
import { no, yes } from '../status.ts';
import { earliest, failure, type Moment, type Next, type Step } from '../step.ts';

/** A record that does not verify may be signed with a key that has not arrived here yet. */
const RECHECK_MS = 5000;

export function judgeApprovals({ admitted, manifest, now }: Moment, records: Approval[]): Next {
  const rejection = records.find(({ verdict }) => verdict === 'reject');
  if (rejection) {
    const end = failure(
      'ApprovalRejected',
      `Rejected by ${rejection.approver}${rejection.reason ? `: ${rejection.reason}` : '.'}`,
    );
    return { change: { conditions: { Approved: no(end.reason, end.message) } }, end };
  }

  const deadlineOf = ({ deadlineSeconds }: { deadlineSeconds: number }) =>
    Date.parse(admitted.at) + deadlineSeconds * 1000;
  const unmet = admitted.approvals.flatMap((rule) =>
    outstanding(
      [rule],
      records.filter(({ iat }) => iat * 1000 <= deadlineOf(rule)),
    ),
  );
  const deadline = earliest(...unmet.map(deadlineOf));
  if (deadline === undefined) {
    const approvers = [...new Set(records.map(({ approver }) => approver))].join(', ');
    return { change: { conditions: { Approved: yes('Approved', `Approved by ${approvers}.`) } } };
  }

  const needs = unmet
    .map(({ rule, missing, approverGroups: groups, message }) =>
      [
        `${missing} more`,
        groups.length > 0 && `from ${groups.join(' or ')}`,
        `for ${rule}`,
        message && `(${message})`,
      ]
        .filter(Boolean)
        .join(' '),
    )
    .join('; ');
  if (now >= deadline) {
    const end = failure('ApprovalTimedOut', `It was not approved in time. It needed ${needs}.`);
    return { change: { conditions: { Approved: no(end.reason, end.message) } }, end };
  }
  const how = `remit approve ${manifest.name} -n ${manifest.namespace}`;
  const Approved = no('AwaitingApproval', `It needs approval: ${needs}. An approver can run: ${how}`);
  return { change: { conditions: { Approved } }, hold: true, wakeAt: deadline };
}

/** Nothing is created until every approval rule is met. Until then, one rejection ends the request. */
export const awaitApproval: Step = async (moment, world) => {
  const { request, status, admitted, now } = moment;
  if (status.phase !== 'Admitted') return {};
  if (admitted.approvals.length === 0)
    return { change: { conditions: { Approved: yes('NotRequired', 'No rule asks for approval.') } } };

  const records = await verifiedApprovals(world.verifier(), { ...request, status });
  const next = judgeApprovals(moment, records);
  const unread = records.length < approvalRecords(request).length;
  return unread ? { ...next, wakeAt: earliest(next.wakeAt, now + RECHECK_MS) } : next;
};
