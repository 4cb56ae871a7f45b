import { digest } from '../api/digest.ts';
import { lineageLabels } from '../api/manifest.ts';
import { ANNOTATION, LINEAGE_LABEL } from '../api/names.ts';
import { ceilingOf } from '../policy/decide.ts';
import { boundedDrops } from '../resolve/admitted.ts';
import type { Review } from '../resolve/review.ts';
import { annotationsDigest, type StampClaims } from '../signing/stamp.ts';
import { pick, type Protected } from './patch.ts';
import type { AdmissionRequest } from './protocol.ts';

type Admission = Review & { allowed: true };

/** What admission leaves on an allowed request, but for the stamp. Approvals and refusals copied from another request go. */
export function imprintOf({ manifest, subject: { spec }, dropped }: Admission): Protected {
  return {
    annotations: pick(ANNOTATION, {
      [ANNOTATION.requester]: manifest.requester,
      [ANNOTATION.scope]: JSON.stringify(manifest.scope),
      [ANNOTATION.dropped]: dropped.length > 0 ? JSON.stringify(boundedDrops(dropped)) : undefined,
      [ANNOTATION.capabilitiesHash]: digest(manifest.scope.capabilities),
      [ANNOTATION.taskHash]: manifest.task?.hash ?? (spec.task && digest(spec.task)),
      [ANNOTATION.parentSession]: manifest.parent?.session,
    }),
    labels: pick(LINEAGE_LABEL, lineageLabels(manifest)),
    spec: { requester: spec.requester, parent: spec.parent },
    finalizer: true,
  };
}

/** The claims that the validating webhook can work out again, whichever revision of policy it has. */
export const subjectClaims = ({ manifest, subject }: Admission) => ({
  lineage: subject.lineage,
  spec: digest(subject.spec),
  manifest: digest(manifest),
  template: subject.template && digest(subject.template),
});

export function claimsOf(
  review: Admission,
  { annotations }: Protected,
  { userInfo, dryRun = false }: AdmissionRequest,
  iat: number,
): StampClaims {
  const { scope, ...bounds } = ceilingOf(review);
  const { namespace, name } = review.manifest;
  return {
    v: 1,
    iat,
    caller: userInfo.username,
    namespace,
    name,
    dryRun,
    ...subjectClaims(review),
    policies: digest(review.policies),
    annotations: annotationsDigest(annotations),
    bounds,
  };
}
