import { isDeepStrictEqual } from 'node:util';
import { refusal } from '../api/decision.ts';
import { isRecord } from '../api/fields.ts';
import { ANNOTATION, componentUser, FINALIZER, LINEAGE_LABEL } from '../api/names.ts';
import { valueAt } from '../api/parse.ts';
import type { StoredRequest } from '../api/request.ts';
import { shorten } from '../api/text.ts';
import { approvalsAfter, recordVerdict } from './approvals.ts';
import type { Admission } from './context.ts';
import { enforce, fieldOf, pick, type Protected } from './patch.ts';
import { unless, type AdmissionRequest, type Verdict } from './protocol.ts';

const withoutNulls = (value: unknown): unknown =>
  JSON.parse(JSON.stringify([value], (_, each: unknown) => each ?? undefined));

/** What an update must leave as it was. The gateway may add refusals, and an approver their own signed verdict. */
async function protectedAfter(
  admission: Admission,
  request: AdmissionRequest,
  stored: StoredRequest,
): Promise<Protected> {
  const { object, userInfo } = request;
  const { metadata, spec } = stored;
  const fromGateway = userInfo.username === componentUser('gateway', admission.systemNamespace);
  return {
    annotations: {
      ...pick(ANNOTATION, metadata.annotations),
      [ANNOTATION.refused]: (fromGateway ? object.metadata : metadata).annotations?.[ANNOTATION.refused],
      [ANNOTATION.approvals]: await approvalsAfter(admission, request, stored),
      [ANNOTATION.verdict]: undefined,
      [ANNOTATION.verdictReason]: undefined,
    },
    labels: pick(LINEAGE_LABEL, metadata.labels),
    spec: {
      requester: spec.requester,
      parent: spec.parent,
      // Client-side apply strips nulls from inline context, and the other ways of sending a file keep them.
      ...(isDeepStrictEqual(withoutNulls(spec.task), withoutNulls(valueAt(object, ['spec', 'task']))) && {
        task: spec.task,
      }),
      ...(spec.cancellation?.requested && { cancellation: spec.cancellation }),
    },
    finalizer: !metadata.deletionTimestamp && (metadata.finalizers?.includes(FINALIZER) ?? false),
  };
}

/** The mutating webhook, on update: put back what is protected, so that tools can send the original file again. Policy is not consulted. */
export async function restoreUpdate(
  admission: Admission,
  request: AdmissionRequest,
  stored: StoredRequest,
): Promise<Verdict> {
  const wanted = await protectedAfter(admission, request, stored);
  const verdict = request.object.metadata.annotations?.[ANNOTATION.verdict];
  if (verdict !== undefined && verdict !== stored.metadata.annotations?.[ANNOTATION.verdict]) {
    const records = await recordVerdict(admission, request, stored, verdict);
    if (typeof records === 'object') return unless([records]);
    wanted.annotations[ANNOTATION.approvals] = records;
  }
  // A spec of the wrong type cannot be patched, and is refused by the schema next.
  return {
    allowed: true,
    patch: enforce(request.object, isRecord(request.object.spec) ? wanted : { ...wanted, spec: {} }),
  };
}

/** The validating webhook, on update. */
export async function verifyUpdate(
  admission: Admission,
  request: AdmissionRequest,
  stored: StoredRequest,
): Promise<Verdict> {
  const { object } = request;
  const before: Record<string, unknown> = stored.spec;
  const after = isRecord(object.spec) ? object.spec : {};
  const edited = Object.keys({ ...before, ...after }).filter(
    (key) => key !== 'cancellation' && !isDeepStrictEqual(before[key], after[key]),
  );
  const tampered = enforce(object, await protectedAfter(admission, request, stored)).map(fieldOf);
  const fields = new Set([...edited.map((key) => `spec.${shorten(key, 64)}`), ...tampered]);
  return unless(
    [...fields].map((field) =>
      refusal(
        'ImmutableField',
        field,
        'cannot change after creation; delete the request and create a new one',
      ),
    ),
  );
}
