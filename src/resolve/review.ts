import { z } from 'zod';
import { refusal, type Ceiling, type Lineage, type Refusal } from '../api/decision.ts';
import { fieldName, parse, type Problem } from '../api/parse.ts';
import { RequestSpec } from '../api/request.ts';
import type { Metadata } from '../api/resources.ts';
import { auditFindings } from '../policy/audit-mode.ts';
import { decide, refused, type Allowed, type Refused } from '../policy/decide.ts';
import { quotaRefusals } from '../policy/quota.ts';
import type { Situation } from '../policy/situation.ts';
import { identify, type UserInfo } from './caller.ts';
import { resolveLaunch } from './environments.ts';
import { situate, type Subject } from './situate.ts';
import type { ClusterView } from './view.ts';

/** A request as it arrives: nothing about its spec is known yet. */
export interface Submission {
  metadata: Metadata & { namespace: string };
  spec?: unknown;
}

interface Resolved {
  subject: Subject;
  situation: Situation;
}

/** A decision, with what it was about. */
export type Review = (Allowed & Resolved) | (Refused & Partial<Resolved>);

export interface ReviewContext {
  view: ClusterView;
  now: number;
  /** Where Remit runs, which says who the gateway is. */
  systemNamespace: string;
}

export const invalid = ({ path, message }: Problem): Refusal =>
  refusal('InvalidRequest', fieldName(path), message);

let specSchema = RequestSpec;
/** Compiling the schema takes a tenth of `remit check`, and pays only over many requests. */
let usesUntilCompiled = 20;

/** The spec less `cancellation`, which is the part that is decided on and stamped. */
export function parseSpec(written: unknown): RequestSpec | Refusal[] {
  if (--usesUntilCompiled === 0) specSchema = z.compile(RequestSpec);
  const { value, problems } = parse(specSchema, written, ['spec']);
  if (!value) return problems.map(invalid);
  const { cancellation, ...spec } = value;
  return spec;
}

/** Decides on a request from an authenticated caller. With a ceiling, this is what the validating webhook does. */
export function review(
  submission: Submission,
  user: UserInfo,
  context: ReviewContext,
  ceiling?: Ceiling,
): Review {
  const { view, now, systemNamespace } = context;
  const written = parseSpec(submission.spec);
  if (Array.isArray(written)) return refused(written);

  const who = identify(view, user, submission.metadata.namespace, written.parent, systemNamespace);
  if ('reason' in who) return refused([who]);
  const { parent: claim, requester: claimed = {}, ...rest } = written;
  const spec = { requester: who.requester, ...rest, ...(who.parent && { parent: who.parent }) };

  const result = reviewAs(who.lineage, submission.metadata, spec, view, now, ceiling);
  const { type = who.requester.type, subject = who.requester.subject } = claimed;
  if (type !== who.requester.type || subject !== who.requester.subject) {
    result.warnings.push(
      `spec.requester was replaced: the caller is the ${who.requester.type} ${who.requester.subject}`,
    );
  }
  if (claim?.sessionRef !== undefined && claim.sessionRef !== who.parent?.sessionRef) {
    result.warnings.push("spec.parent.sessionRef was replaced: a session comes from the caller's token");
  }
  return result;
}

/** Decides for a lineage that is already established, as the reconciler does with the one in the stamp. */
export function reviewAs(
  lineage: Lineage,
  metadata: Submission['metadata'],
  spec: RequestSpec,
  view: ClusterView,
  now: number,
  ceiling?: Ceiling,
): Review {
  const launchable = resolveLaunch(view, metadata.namespace, lineage, spec);
  if (Array.isArray(launchable)) return refused(launchable);
  const subject = { metadata, spec, lineage, ...launchable };
  const situation = situate(view, subject, now);
  if ('reason' in situation) return refused([situation]);
  return { subject, situation, ...decide(situation, view.policies(metadata.namespace), { ceiling }) };
}

/** The whole answer to a create: the decision, the parent's quotas, and what the policies in audit mode would change. */
export function reviewCreate(
  submission: Submission,
  user: UserInfo,
  context: ReviewContext,
): Review & { audit: string[] } {
  const { view, now } = context;
  const { namespace } = submission.metadata;
  const result = review(submission, user, context);
  const trials = result.situation && auditFindings(result.situation, view.policies(namespace), result);
  const audited = { audit: trials?.audit ?? [], ...result, steps: result.steps + (trials?.steps ?? 0) };
  if (!result.allowed || !result.spawn || !result.manifest.parent) return audited;

  const { name, session } = result.manifest.parent;
  const refusals = quotaRefusals(result.spawn, view.ledger(namespace, name), session, now);
  return refusals.length > 0 ? { ...audited, allowed: false, refusals } : audited;
}
