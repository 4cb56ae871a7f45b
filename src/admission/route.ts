import { refusal } from '../api/decision.ts';
import { componentUser } from '../api/names.ts';
import type { StoredRequest } from '../api/request.ts';
import { isPolicy, projects, requests } from '../api/resources.ts';
import type { Admission } from './context.ts';
import { verifyPolicy, verifyProject } from './definitions.ts';
import { unless, type AdmissionRequest, type Verdict } from './protocol.ts';
import { stampCreate } from './stamp-create.ts';
import { restoreUpdate, verifyUpdate } from './update.ts';
import { verifyCreate } from './verify-create.ts';

export type Webhook = 'mutate' | 'validate';

const HANDLERS = {
  mutate: { create: stampCreate, update: restoreUpdate },
  validate: { create: verifyCreate, update: verifyUpdate },
};

/** Hands a review to its handler. Whatever has none is refused. */
export function route(
  webhook: Webhook,
  admission: Admission,
  request: AdmissionRequest,
): Verdict | Promise<Verdict> {
  const {
    kind: { kind },
    operation,
    subResource,
    oldObject,
    namespace,
    userInfo,
  } = request;
  const validating = webhook === 'validate';
  if (validating && isPolicy({ kind })) return verifyPolicy(admission, request);
  if (validating && kind === projects.kind) return verifyProject(admission, request);
  if (kind !== requests.kind || !namespace)
    return { allowed: false, code: 400, message: `this webhook does not review a ${kind} like this one` };

  if (subResource) {
    if (userInfo.username === componentUser('reconciler', admission.systemNamespace))
      return { allowed: true };
    return unless([
      refusal(
        'ImmutableField',
        'status',
        "is written by Remit's reconciler alone; to stop the agent, set spec.cancellation.requested",
      ),
    ]);
  }
  if (operation === 'UPDATE') {
    if (!oldObject?.spec)
      return { allowed: false, code: 400, message: 'the review of an update lacks oldObject' };
    return HANDLERS[webhook].update(admission, request, oldObject as StoredRequest);
  }
  if (!admission.caches.fresh())
    return {
      allowed: false,
      code: 503,
      message: "Remit's view of the policies is incomplete or stale; try again shortly",
    };
  return HANDLERS[webhook].create(admission, request);
}
