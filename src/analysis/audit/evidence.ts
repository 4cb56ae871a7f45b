import { identityRef } from '../../api/decision.ts';
import { digest } from '../../api/digest.ts';
import type { Manifest } from '../../api/manifest.ts';
import { STAMPED } from '../../api/names.ts';
import { fieldName } from '../../api/parse.ts';
import { compareQuantities } from '../../api/quantity.ts';
import type { RequestSpec, StoredRequest } from '../../api/request.ts';
import type { Admitted } from '../../api/status.ts';
import { allOf, outstanding } from '../../policy/approvals.ts';
import { withDefaults } from '../../policy/defaults.ts';
import { ceilingJudge } from '../../policy/judges.ts';
import { wishesOf } from '../../policy/wishes.ts';
import { scopeFields } from '../../resolve/admitted.ts';
import { expand } from '../../resolve/environments.ts';
import { parseSpec } from '../../resolve/review.ts';
import { ALL_KINDS, itemsOf, KINDS } from '../../scope/kinds.ts';
import { verifiedApprovals, type Approval } from '../../signing/approval.ts';
import type { Verifier } from '../../signing/keys.ts';
import { InvalidStamp, UnknownKey, verifyStamp, type VerifiedStamp } from '../../signing/stamp.ts';
import type { Recorded } from '../recorded.ts';
import type { Finding } from './holder.ts';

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
function beyondStamp(admitted: Admitted, { claims, ceiling }: VerifiedStamp, spec: RequestSpec): string[] {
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
  const excess = compared ? manifestExcess(admitted, ceiling, template ? expand(spec, template) : spec) : [];
  return [
    ...excess.map((what) => `status.admitted has ${what}, which the stamp does not allow`),
    ...altered.map((key) => `status.admitted.${key} does not agree with the stamp and the manifest`),
  ];
}

function manifestExcess(
  { manifest, template }: Admitted,
  ceiling: VerifiedStamp['ceiling'],
  stated: RequestSpec,
): string[] {
  const spec = withDefaults(stated);
  const wishes = wishesOf(spec, { sharesAccount: template?.serviceAccount === 'parent' });
  const judge = ceilingJudge(ceiling);
  const held = itemsOf(manifest);
  // What a request gets whole or not at all is bounded by its spec, and the rest by the ceiling.
  const items = ALL_KINDS.flatMap((kind) =>
    held[kind]
      .filter(
        (item) =>
          judge.objection(kind, item) ??
          (KINDS[kind].refusal && !wishes.some((wish) => wish.kind === kind && wish.item === item)),
      )
      .map((item) => `${kind} ${item}`),
  );

  const variables = new Set(spec.agent.envVars.map(digest));
  const limits = Object.entries(ceiling.limits).filter(([key, most]) => {
    const limit = manifest.limits[key as keyof Manifest['limits']];
    return limit === undefined || compareQuantities(limit, most) > 0;
  });
  const { internal, deniedRanges } = manifest.network;
  const shared = manifest.sharedServiceAccount;
  return [
    ...items,
    ...manifest.env.filter((each) => !variables.has(digest(each))).map(({ name }) => `the variable ${name}`),
    ...(['command', 'args', 'execCommand'] as const)
      .filter((key) => digest(manifest[key] ?? []) !== digest(spec.agent[key] ?? []))
      .map((key) => `another ${key}`),
    ...(manifest.modelRoute && manifest.modelRoute.name !== manifest.scope.model ? ['a model route'] : []),
    ...(shared && template?.serviceAccount !== 'parent' ? [`the ServiceAccount ${shared}`] : []),
    ...limits.map(([key]) => `a higher limit on ${key}`),
    ...[
      ...internal.filter((entry) => !ceiling.network.internal.includes(entry)),
      ...ceiling.network.deniedRanges.filter((range) => !deniedRanges.includes(range)),
    ].map((address) => `access to ${address}`),
  ];
}
