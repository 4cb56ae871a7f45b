import { errors } from 'jose';
import { z } from 'zod';
import type { Ceiling, Lineage } from '../api/decision.ts';
import { sha256 } from '../api/digest.ts';
import { opaque } from '../api/fields.ts';
import type { Scope } from '../api/manifest.ts';
import { STAMPED } from '../api/names.ts';
import { Feature } from '../api/policy.ts';
import { WorkspaceAccess } from '../api/request.ts';
import type { Metadata } from '../api/resources.ts';
import type { Signer, Verifier } from './keys.ts';

const TYPE = 'remit-stamp+jwt';

/** How far a stamp's time may be from its request's creation: the other webhooks, and the clocks, take some of it. */
export const STAMP_WINDOW_SECONDS = 30;

const strings = z.array(z.string());

const Claims = z.object({
  /** The version of this format. */
  v: z.literal(1),
  iat: z.int(),
  /** The Kubernetes user that created the request: the gateway, if it spoke for the parent in `lineage`. */
  caller: z.string(),
  lineage: opaque<Lineage>(),
  namespace: z.string(),
  name: z.string(),
  dryRun: z.boolean(),
  /** Digests of the spec less `cancellation`, the manifest, the policies used, the environment, and the other annotations. */
  spec: z.string(),
  manifest: z.string(),
  policies: z.string(),
  template: z.string().optional(),
  annotations: z.string(),
  /** With the scope in its annotation, this is the ceiling. */
  bounds: z.object({
    route: z.string().optional(),
    features: z.array(Feature),
    network: z.object({ deniedRanges: strings, internal: strings }),
    limits: z.object({
      cpu: z.string(),
      memory: z.string(),
      storage: z.string().optional(),
      timeoutSeconds: z.int(),
      resultSizeLimitBytes: z.int(),
      maxLifetimeSeconds: z.int().optional(),
      maxConcurrent: z.int().optional(),
    }),
    approvals: z.array(
      z.object({
        rule: z.string(),
        count: z.int(),
        approverGroups: strings,
        deadlineSeconds: z.int(),
        message: z.string().optional(),
      }),
    ),
  }),
});

export const StampedScope: z.ZodType<Scope> = z.object({
  capabilities: strings,
  credentials: strings,
  egress: strings,
  skills: strings,
  model: z.string().nullable(),
  workspace: z.string().nullable(),
  workspaceAccess: WorkspaceAccess,
});

const Stamped = z.compile(z.object({ claims: Claims, scope: StampedScope }));

export type StampClaims = z.infer<typeof Claims>;

/** What a request's annotations say was decided. Reading one proves nothing. */
export interface Stamp {
  claims: StampClaims;
  ceiling: Ceiling;
}

declare const verified: unique symbol;

/** A stamp that Remit signed, for this very object. Only `verifyStamp` makes one. */
export type VerifiedStamp = Stamp & { [verified]: true };

/** Its message says what is wrong with the stamp. */
export class InvalidStamp extends Error {}

/** The key may be newer than the keys at hand, so it is worth trying again for a while. */
export class UnknownKey extends InvalidStamp {}

const COVERED = Object.values(STAMPED).filter((key) => key !== STAMPED.stamp);

export const annotationsDigest = (annotations: Record<string, string | undefined>): string =>
  `sha256:${sha256(JSON.stringify(COVERED.map((key) => annotations[key])))}`;

export const signStamp = (signer: Signer, claims: StampClaims): string => signer.sign(TYPE, claims);

/** In place of jose's `decodeJwt`, which decodes a byte at a time. */
function payloadOf(jws: string): unknown {
  const parts = jws.split('.', 4);
  return parts.length === 3 && JSON.parse(Buffer.from(parts[1] ?? '', 'base64url').toString());
}

/** The stamp of this object, if it is well formed and names it. The signature is not checked. */
export function readStamp({ name, namespace, annotations = {} }: Metadata): Stamp {
  const jws = annotations[STAMPED.stamp];
  if (jws === undefined) throw new InvalidStamp('the request has no admission stamp');
  let stamp;
  try {
    stamp = Stamped.parse({
      claims: payloadOf(jws),
      scope: JSON.parse(annotations[STAMPED.scope] ?? '') as unknown,
    });
  } catch {
    throw new InvalidStamp('the admission stamp is malformed');
  }
  const { claims, scope } = stamp;
  if (claims.name !== name || claims.namespace !== namespace)
    throw new InvalidStamp('the admission stamp is for another request');
  if (claims.annotations !== annotationsDigest(annotations))
    throw new InvalidStamp('the stamped annotations have been altered');
  return { claims, ceiling: { scope, ...claims.bounds } };
}

export async function checkSignature(verifier: Verifier, { annotations }: Metadata): Promise<void> {
  try {
    await verifier.verify(TYPE, annotations?.[STAMPED.stamp] ?? '');
  } catch (error) {
    if (error instanceof errors.JWKSNoMatchingKey)
      throw new UnknownKey('the admission stamp was signed with an unknown key');
    throw new InvalidStamp('the signature of the admission stamp is wrong');
  }
}

/** Proves that admission made this stamp for this stored request, whose spec less `cancellation` has `specDigest`. */
export async function verifyStamp(
  verifier: Verifier,
  metadata: Metadata,
  specDigest: string,
): Promise<VerifiedStamp> {
  const stamp = readStamp(metadata);
  await checkSignature(verifier, metadata);
  const { dryRun, spec, iat } = stamp.claims;
  if (dryRun) throw new InvalidStamp('the admission stamp is from a dry run');
  if (spec !== specDigest) throw new InvalidStamp('the spec has changed since it was stamped');
  if (!(Math.abs(Date.parse(metadata.creationTimestamp ?? '') / 1000 - iat) <= STAMP_WINDOW_SECONDS)) {
    throw new InvalidStamp('the admission stamp was not made when this request was created');
  }
  return stamp as VerifiedStamp;
}
