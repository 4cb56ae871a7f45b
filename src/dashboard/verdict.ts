import { detailOf, type Detail } from '../analysis/detail.ts';
import { ANNOTATION } from '../api/names.ts';
import type { StoredRequest } from '../api/request.ts';
import { requests } from '../api/resources.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { approvalRecords, type Approval } from '../signing/approval.ts';
import type { Verifier } from '../signing/keys.ts';

export type Verdict = Approval['verdict'];

/** The verdict was not given. The message says why. */
export class VerdictRefused extends Error {}

export function assertAnswerable(shown: Detail, verdict: Verdict): void {
  const { name, phase, reason, awaitsApproval, findings } = shown;
  if (!awaitsApproval) {
    const state = `${phase}${reason === null ? '' : ` (${reason})`}`;
    throw new VerdictRefused(`${name} is not waiting for approval: it is ${state}.`);
  }
  const [flaw] = findings;
  if (flaw && verdict === 'approve')
    throw new VerdictRefused(`${name} cannot be approved: ${flaw.reason}: ${flaw.message}.`);
}

/**
 * Answers for the request that was shown, and for no later one of its name. The webhook checks the approver and turns the
 * annotation into a signed record. Resolves to the request as it is afterwards.
 */
export async function giveVerdict(
  client: KubeClient,
  verifier: Verifier,
  shown: Detail,
  verdict: Verdict,
  reason?: string,
): Promise<Detail> {
  assertAnswerable(shown, verdict);
  const { namespace, name, uid } = shown;
  const annotations = { [ANNOTATION.verdict]: verdict, [ANNOTATION.verdictReason]: reason || null };
  let request;
  try {
    request = await client.patch<StoredRequest>(
      requests,
      { namespace, name },
      { metadata: { uid, annotations } },
    );
  } catch (error) {
    if (!isApiError(error, 400, 403, 404, 409, 422)) throw error;
    const current = error.status === 403 ? undefined : await client.get(requests, shown);
    throw new VerdictRefused(
      error.status === 403 || current?.metadata.uid === uid
        ? error.message.replace(/^admission webhook \S+ denied the request: /, '')
        : `${name} has been deleted${current ? ' and created again' : ''} since it was shown. Nothing was recorded.`,
    );
  }
  if (approvalRecords(request).length === 0 || request.metadata.annotations?.[ANNOTATION.verdict]) {
    throw new Error(
      "The verdict was not signed, so it does not count. Is Remit's mutating webhook installed?",
    );
  }
  return detailOf(verifier, request);
}
