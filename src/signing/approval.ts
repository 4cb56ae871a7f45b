import { z } from 'zod';
import { ANNOTATION } from '../api/names.ts';
import type { StoredRequest } from '../api/request.ts';
import type { KubeObject } from '../api/resources.ts';
import type { Signer, Verifier } from './keys.ts';

const TYPE = 'remit-approval+jwt';

export const Verdict = z.enum(['approve', 'reject']);

const Approval = z.object({
  v: z.literal(1),
  iat: z.int(),
  /** The request, and its `status.admitted.decisionDigest`. */
  uid: z.string(),
  decision: z.string(),
  verdict: Verdict,
  approver: z.string(),
  /** The approver's groups, of those that the request's rules name. */
  groups: z.array(z.string()),
  reason: z.string().optional(),
});

export type Approval = z.infer<typeof Approval>;

export const signApproval = (signer: Signer, approval: Approval): string => signer.sign(TYPE, approval);

export const approvalRecords = ({ metadata }: KubeObject): string[] =>
  metadata.annotations?.[ANNOTATION.approvals]?.split(' ').filter(Boolean) ?? [];

/** The verdicts that admission signed for this request and decision. A copied or forged record counts for nothing. */
export async function verifiedApprovals(
  verifier: Verifier,
  request: StoredRequest,
  records = approvalRecords(request),
): Promise<Approval[]> {
  const read = async (record: string) =>
    Approval.safeParse(await verifier.verify(TYPE, record).catch(() => undefined)).data;
  const approvals = await Promise.all(records.map(read));
  const decision = request.status?.admitted?.decisionDigest;
  return approvals.flatMap((each) =>
    each?.uid === request.metadata.uid && each.decision === decision ? each : [],
  );
}
