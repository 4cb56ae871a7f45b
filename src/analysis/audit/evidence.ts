import { identityRef } from '../../api/decision.ts';
import { digest } from '../../api/digest.ts';
import { STAMPED } from '../../api/names.ts';
import { fieldName } from '../../api/parse.ts';
import type { RequestSpec, StoredRequest } from '../../api/request.ts';
import type { Admitted } from '../../api/status.ts';
import { allOf, outstanding } from '../../policy/approvals.ts';
import { scopeFields } from '../../resolve/admitted.ts';
import { parseSpec } from '../../resolve/review.ts';
import { verifiedApprovals, type Approval } from '../../signing/approval.ts';
import type { Verifier } from '../../signing/keys.ts';
import { InvalidStamp, UnknownKey, verifyStamp, type VerifiedStamp } from '../../signing/stamp.ts';
import type { Recorded } from '../recorded.ts';
import type { Finding } from './holder.ts';
import { manifestExcess } from './manifest-excess.ts';

/** What public keys alone prove about a request. */
export interface Evidence {
  stamp?: VerifiedStamp;
  verdicts: Approval[];
  findings: Finding[];
}

export async function examine(
  verifier: Verifier,
  request: StoredRequest,
  { status, malformed }: Recorded,
): Promise<Evidence> {
  const spec = parseSpec(request.spec);
  let stamp;
  try {
    stamp = await verifyStamp(verifier, request.metadata, Array.isArray(spec) ? '' : digest(spec));
  } catch (error) {
    if (!(error instanceof InvalidStamp)) throw error;
    const missing = request.metadata.annotations?.[STAMPED.stamp] === undefined;
    const reason = missing ? 'MissingStamp' : error instanceof UnknownKey ? 'UnknownKey' : 'InvalidStamp';
    return { verdicts: [], findings: [{ reason, message: error.message }] };
  }

  const { admitted, generatedAgent, phase } = status;
  const started = generatedAgent !== undefined || phase === 'Materializing' || phase === 'Running';
  const verdicts = await verifiedApprovals(verifier, request);
  const excess = admitted ? beyondStamp(admitted, stamp, spec as RequestSpec) : [];
  if (malformed) excess.push(`${fieldName(['status', ...malformed])} is malformed`);
  if (started && !admitted) excess.push('an agent was started, but status.admitted is missing');

  const approvals = verdicts.filter(({ verdict }) => verdict === 'approve');
  const unmet = started && admitted ? outstanding(admitted.approvals, approvals) : [];
  return {
    stamp,
    verdicts,
    findings: [
      ...excess.map((message): Finding => ({ reason: 'BeyondStamp', message })),
      ...unmet.map(({ rule, count, missing }): Finding => ({
        reason: 'Unapproved',
        message: `it was started with ${count - missing} of the ${count} signed approvals that ${rule} needs`,
      })),
    ],
  };
}

/** The reconciler decides again, so the status may hold less than the stamp, but never anything else. */
function beyondStamp(admitted: Admitted, stamp: VerifiedStamp, spec: RequestSpec): string[] {
  const { claims, ceiling } = stamp;
  const { manifest, template } = admitted;

  const manifestDigest = digest(manifest);
  const expected: Partial<Admitted> = {
    lineage: claims.lineage,
    effectiveRequester: identityRef(claims.lineage.root),
    specDigest: claims.spec,
    decisionDigest: manifestDigest,
    ...scopeFields(manifest.scope),
  };
  const altered = Object.entries(expected)
    .filter(([key, value]) => digest(value) !== digest(admitted[key as keyof Admitted]))
    .map(([key]) => key);
  const sameTemplate = (template && digest(template)) === claims.template;
  if (!sameTemplate) altered.push('template');
  if (allOf([...admitted.approvals, ...ceiling.approvals]).length > allOf(admitted.approvals).length)
    altered.push('approvals');

  const compared = sameTemplate && manifestDigest !== claims.manifest;
  const excess = compared ? manifestExcess(admitted, stamp, spec) : [];
  return [
    ...excess.map((what) => `status.admitted has ${what}, which the stamp does not allow`),
    ...altered.map((key) => `status.admitted.${key} does not agree with the stamp and the manifest`),
  ];
}
