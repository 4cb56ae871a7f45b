import { isDeepStrictEqual } from 'node:util';
import { refusal, type Refusal } from '../api/decision.ts';
import { STAMPED } from '../api/names.ts';
import { messageOf } from '../api/text.ts';
import { review, type Review } from '../resolve/review.ts';
import type { ClusterView } from '../resolve/view.ts';
import { readStamp, STAMP_WINDOW_SECONDS, type Stamp } from '../signing/stamp.ts';
import { reviewContext, type Admission } from './context.ts';
import { imprintOf, subjectClaims } from './imprint.ts';
import { enforce, fieldOf } from './patch.ts';
import { unless, type AdmissionRequest, type Verdict } from './protocol.ts';

const invalidStamp = (message: string, field = 'metadata.annotations') => [
  refusal('InvalidStamp', field, message),
];

/**
 * The validating webhook, on create: the final object must be what this caller's stamp says, within current policy.
 * It knows the true caller and decides again itself, so it needs no signature; the reconciler checks that.
 */
export async function verifyCreate(admission: Admission, request: AdmissionRequest): Promise<Verdict> {
  const { object, userInfo, namespace = '', dryRun = false } = request;
  const submission = { metadata: { ...object.metadata, namespace }, spec: object.spec };
  if (object.metadata.annotations?.[STAMPED.stamp] === undefined) {
    return unless(
      invalidStamp(
        'the request has no admission stamp; the likely cause is that the MutatingWebhookConfiguration "remit" is missing, so ask a cluster admin to restore it',
      ),
    );
  }

  let stamp: Stamp;
  try {
    stamp = readStamp(submission.metadata);
  } catch (error) {
    return unless(invalidStamp(`${messageOf(error)}; remove the rossoctl.io annotations and resubmit`));
  }
  const { claims, ceiling } = stamp;
  if (
    claims.caller !== userInfo.username ||
    claims.dryRun !== dryRun ||
    Math.abs(Date.now() / 1000 - claims.iat) > STAMP_WINDOW_SECONDS
  ) {
    return unless(
      invalidStamp(
        'the admission stamp was not made for this create; remove the rossoctl.io annotations and resubmit',
      ),
    );
  }

  const objectionsIn = (view: ClusterView) => {
    const again = review(submission, userInfo, reviewContext(admission, view), ceiling);
    admission.charge(namespace, again.steps);
    return objections(request, stamp, again);
  };
  const cached = objectionsIn(admission.caches.view);
  // The replica that made the stamp may have seen more of the cluster than this one has.
  return unless(cached.length === 0 ? cached : objectionsIn(await admission.caches.catchUp(namespace)));
}

function objections({ object }: AdmissionRequest, { claims }: Stamp, again: Review): Refusal[] {
  if (!again.allowed) return again.refusals;
  const expected = subjectClaims(again);
  if (expected.spec !== claims.spec)
    return invalidStamp(
      'it was changed after it was stamped, probably by another mutating webhook; resubmit',
      'spec',
    );
  if (
    expected.manifest !== claims.manifest ||
    expected.template !== claims.template ||
    !isDeepStrictEqual(expected.lineage, claims.lineage)
  ) {
    return invalidStamp(
      'the stamp grants more than is allowed now; policy may have changed in this instant, so resubmit',
    );
  }

  const imprint = imprintOf(again);
  // Why an item was dropped may differ between revisions of policy. The stamp's digest covers the text.
  for (const key of [STAMPED.stamp, STAMPED.dropped])
    imprint.annotations[key] = object.metadata.annotations?.[key];
  return enforce(object, imprint).flatMap((operation) =>
    invalidStamp('is not as admission wrote it; resubmit without it', fieldOf(operation)),
  );
}
