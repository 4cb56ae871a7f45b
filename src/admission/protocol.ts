import { z } from 'zod';
import { describeRefusal, type Refusal } from '../api/decision.ts';
import { opaque } from '../api/fields.ts';
import { fieldName, valueAt } from '../api/parse.ts';
import type { KubeObject } from '../api/resources.ts';
import { printable, shorten } from '../api/text.ts';

const strings = z.record(z.string(), z.string()).optional();

const Metadata = z.compile(
  z.object({
    name: z.string().optional(),
    generateName: z.string().optional(),
    labels: strings,
    annotations: strings,
    finalizers: z.array(z.string()).optional(),
  }),
);

/** Kept whole and not copied. Its spec is as the client sent it, and is for the handlers to judge. */
const Reviewed = opaque<KubeObject>().refine(
  ({ metadata }) => z.validate(Metadata, metadata),
  'has malformed metadata',
);

const AdmissionRequest = z.object({
  uid: z.string(),
  kind: z.object({ kind: z.string() }),
  operation: z.enum(['CREATE', 'UPDATE']),
  subResource: z.string().optional(),
  namespace: z.string().optional(),
  dryRun: z.boolean().optional(),
  userInfo: z.object({
    username: z.string().min(1),
    uid: z.string().optional(),
    groups: z.array(z.string()).optional(),
    extra: z.record(z.string(), z.array(z.string())).optional(),
  }),
  object: Reviewed,
  oldObject: Reviewed.nullish(),
});

const AdmissionReview = z.compile(z.object({ request: AdmissionRequest }));

export type AdmissionRequest = z.infer<typeof AdmissionRequest>;

/** A review's request, or what is wrong with it. `uid` is there if a refusal can be addressed. */
export function parseReview(
  body: Buffer,
):
  | { request: AdmissionRequest; uid?: never; problem?: never }
  | { request?: never; uid?: string; problem: string } {
  let json: unknown;
  try {
    json = JSON.parse(body.toString());
  } catch {
    return { problem: 'it is not JSON' };
  }
  const { data, error } = AdmissionReview.safeParse(json);
  if (data) return data;
  const [issue] = error.issues;
  const uid = valueAt(json, ['request', 'uid']);
  return {
    uid: typeof uid === 'string' ? uid : undefined,
    problem: `${fieldName(issue?.path ?? [])}: ${issue?.message ?? ''}`,
  };
}

/**
 * A field of a review that is not parsed yet; never a ground for allowing anything. The API server writes both before
 * the object, and escapes the quotes in a name, so a requester cannot put another in their way.
 */
export function peek(body: Buffer, field: 'uid' | 'namespace'): string {
  const key = `"${field}":"`;
  const at = body.indexOf(key);
  if (at < 0) return '';
  return body.toString('latin1', at + key.length, at + key.length + 64).split('"', 1)[0] ?? '';
}

export type PatchOperation = { op: 'add'; path: string; value: unknown } | { op: 'remove'; path: string };

/** A webhook's answer. Nothing is allowed unless it says so. */
export type Verdict = { warnings?: string[]; auditAnnotations?: Record<string, string> } & (
  | { allowed: true; patch?: PatchOperation[] }
  | { allowed: false; refusals: Refusal[] }
  /** A refusal that says nothing about the request, with an HTTP status. */
  | { allowed: false; code: number; message: string }
);

export const unless = (refusals: Refusal[]): Verdict =>
  refusals.length > 0 ? { allowed: false, refusals } : { allowed: true };

export const MAX_REFUSALS = 32;

/** Past 4 KB in all, the API server cuts each warning to 256 characters and drops the later ones. */
const WARNING_CHARACTERS = 3900;

export function responseTo(uid: string, verdict: Verdict): object {
  const { allowed, warnings = [], auditAnnotations } = verdict;
  const response = {
    uid,
    allowed,
    warnings: warnings.length > 0 ? fitted(warnings) : undefined,
    auditAnnotations,
    ...outcomeOf(verdict),
  };
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
}

function outcomeOf(verdict: Verdict): object {
  if (verdict.allowed) {
    return verdict.patch?.length
      ? { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(verdict.patch)).toString('base64') }
      : {};
  }
  if ('code' in verdict) return { status: { code: verdict.code, message: printable(verdict.message) } };

  const causes = verdict.refusals.slice(0, MAX_REFUSALS);
  const lines = causes.map((cause) => printable(describeRefusal(cause)));
  if (verdict.refusals.length > causes.length)
    lines.push(`and ${verdict.refusals.length - causes.length} more`);
  const message = lines.length > 1 ? `\n${lines.join('\n')}` : lines.join('');
  return { status: { code: 403, reason: 'Forbidden', message, details: { causes } } };
}

/** A warning with a control character in it would vanish. */
function fitted(warnings: string[]): string[] {
  const kept: string[] = [];
  let length = 0;
  for (const warning of warnings) {
    const line = shorten(printable(warning), 1000);
    if ((length += line.length) > WARNING_CHARACTERS)
      return [...kept, `and ${warnings.length - kept.length} more warnings; remit check lists them all`];
    kept.push(line);
  }
  return kept;
}
