import type { ApprovalRequirement, Items } from '../api/decision.ts';
import { ALL_KINDS } from '../scope/kinds.ts';
import type { Evaluation } from './evaluation.ts';

type Terms = Partial<Omit<ApprovalRequirement, 'rule'>>;

export function requirement(
  rule: string,
  { count = 1, approverGroups = [], deadlineSeconds = 3600, message }: Terms,
): ApprovalRequirement {
  return { rule, count, approverGroups, deadlineSeconds, ...(message !== undefined && { message }) };
}

/** The `approvals` rules that cover something admitted. */
export function firedApprovals(applicable: readonly Evaluation[], admitted: Items): ApprovalRequirement[] {
  return applicable.flatMap((evaluation) =>
    evaluation.approvals
      .filter(
        (rule) =>
          ALL_KINDS.filter((kind) => rule.matchers[kind]).flatMap((kind) =>
            admitted[kind].filter((item) => evaluation.covers(rule, kind, item)),
          ).length > 0,
      )
      .map(({ name, source }) => requirement(`${evaluation.policy.id}/approvals/${name}`, source)),
  );
}

/** A rule that has changed since admission must be met in both its forms. */
export function allOf(requirements: readonly ApprovalRequirement[]): ApprovalRequirement[] {
  const keyOf = ({ rule, count, approverGroups, deadlineSeconds }: ApprovalRequirement) =>
    JSON.stringify([rule, count, approverGroups, deadlineSeconds]);
  return [...new Map(requirements.map((each) => [keyOf(each), each])).values()];
}

/** The requirements that these approvers do not meet yet, each with the number of approvals that it still needs. */
export function outstanding(
  requirements: readonly ApprovalRequirement[],
  approvers: readonly { approver: string; groups: string[] }[],
): (ApprovalRequirement & { missing: number })[] {
  return requirements.flatMap((each) => {
    const counted = new Set(
      approvers.filter(({ groups }) => mayApprove(each, groups)).map(({ approver }) => approver),
    );
    return counted.size < each.count ? { ...each, missing: each.count - counted.size } : [];
  });
}

export const mayApprove = ({ approverGroups }: ApprovalRequirement, groups: readonly string[]): boolean =>
  approverGroups.length === 0 || approverGroups.some((group) => groups.includes(group));
