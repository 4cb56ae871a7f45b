import { randomInt } from 'node:crypto';
import { describeDrop, refusal, type Refusal } from '../api/decision.ts';
import { digest } from '../api/digest.ts';
import { generatedName } from '../api/envelope.ts';
import { STAMPED } from '../api/names.ts';
import { valueAt } from '../api/parse.ts';
import { messageOf } from '../api/text.ts';
import { refused } from '../policy/decide.ts';
import { reviewCreate, type Submission } from '../resolve/review.ts';
import type { ClusterView } from '../resolve/view.ts';
import { checkSignature, readStamp, signStamp, type StampClaims } from '../signing/stamp.ts';
import { mayBeLag } from './caches.ts';
import { reviewContext, type Admission } from './context.ts';
import { decisionRecord } from './decision-log.ts';
import { claimsOf, imprintOf } from './imprint.ts';
import { enforce, setKeys } from './patch.ts';
import type { AdmissionRequest, Verdict } from './protocol.ts';

/** Long enough for the API server to ask the other webhooks and come back. */
const REINVOCATION_SECONDS = 10;

/** The mutating webhook, on create: decide, and stamp the decision on the request. */
export async function stampCreate(admission: Admission, request: AdmissionRequest): Promise<Verdict> {
  const { object, userInfo, namespace = '' } = request;
  // The API server generates a name only after mutation, too late for rules about names.
  const name =
    object.metadata.name ||
    (object.metadata.generateName && generatedName(object.metadata.generateName, randomInt));
  if (!name)
    return {
      allowed: false,
      refusals: [refusal('InvalidRequest', 'metadata', 'needs a name or a generateName')],
    };
  const submission: Submission = { metadata: { ...object.metadata, name, namespace }, spec: object.spec };

  const earlier = earlierStamp(submission, request);
  const decideIn = (view: ClusterView) => {
    const review = reviewCreate(submission, userInfo, reviewContext(admission, view));
    admission.charge(namespace, review.steps);
    return review;
  };
  let review =
    earlier && 'reason' in earlier ? { ...refused([earlier]), audit: [] } : decideIn(admission.caches.view);
  if (mayBeLag(review)) review = decideIn(await admission.caches.catchUp(namespace));

  const record = () => admission.record(decisionRecord(submission, request, review));
  if (!review.allowed) {
    record();
    const auditAnnotations = {
      decision: 'refused',
      reasons: [...new Set(review.refusals.map(({ reason }) => reason))].join(','),
    };
    return {
      allowed: false,
      refusals: review.refusals,
      warnings: [...review.warnings, ...review.audit],
      auditAnnotations,
    };
  }

  const imprint = imprintOf(review);
  const claims = claimsOf(review, imprint, request, Math.floor(review.situation.now / 1000));
  const unchanged =
    earlier && 'iat' in earlier && (await stillStands(admission, submission, earlier, claims));
  imprint.annotations[STAMPED.stamp] = unchanged
    ? object.metadata.annotations?.[STAMPED.stamp]
    : signStamp(admission.keys.current, claims);
  if (!unchanged) record();

  return {
    allowed: true,
    patch: [...setKeys('/metadata', object.metadata, { name }), ...enforce(object, imprint)],
    warnings: [
      ...review.dropped.map((each) => `dropped ${describeDrop(each)}`),
      ...review.approvals.map(
        ({ rule, count, message }) =>
          `waits for ${count} approval(s) under ${rule}${message ? `: ${message}` : ''}`,
      ),
      ...review.warnings,
      ...review.audit,
    ],
    auditAnnotations: {
      decision: review.dropped.length > 0 ? 'narrowed' : 'admitted',
      requester: review.manifest.requester,
      'admitted-scope': imprint.annotations[STAMPED.scope] ?? '',
      ...(review.audit.length > 0 && { 'audit-mode': review.audit.slice(0, 10).join('\n') }),
    },
  };
}

/**
 * A create carries a stamp when the API server calls again after another webhook's edit. Any other stamp marks a restore or
 * a copy, which must not pass: a finished task would run again, under the restorer's rights.
 */
function earlierStamp(
  { metadata }: Submission,
  { object, userInfo }: AdmissionRequest,
): StampClaims | Refusal | undefined {
  if (metadata.annotations?.[STAMPED.stamp] === undefined) return undefined;
  try {
    const { claims } = readStamp(metadata);
    if (claims.caller !== userInfo.username) throw new Error('the admission stamp is for another caller');
    const stale = Math.abs(Date.now() / 1000 - claims.iat) > REINVOCATION_SECONDS;
    if (stale || valueAt(object, ['status', 'admitted']) !== undefined)
      throw new Error('the admission stamp is from an earlier create');
    return claims;
  } catch (error) {
    const advice = `to run it again under your own rights, remove the annotation ${STAMPED.stamp} and spec.parent, and resubmit`;
    return refusal(
      'InvalidStamp',
      'metadata.annotations',
      `${messageOf(error)}, so this is a restore or a copy; ${advice}`,
    );
  }
}

async function stillStands(
  { keys }: Admission,
  { metadata }: Submission,
  earlier: StampClaims,
  claims: StampClaims,
): Promise<boolean> {
  if (digest({ ...claims, iat: earlier.iat }) !== digest(earlier)) return false;
  return checkSignature(keys.current, metadata).then(
    () => true,
    () => false,
  );
}
