import { digest } from '../../api/digest.ts';
import type { Manifest } from '../../api/manifest.ts';
import { compareQuantities } from '../../api/quantity.ts';
import type { RequestSpec } from '../../api/request.ts';
import type { Admitted } from '../../api/status.ts';
import { buildManifest } from '../../policy/build-manifest.ts';
import { withDefaults } from '../../policy/defaults.ts';
import { ceilingJudge, reachOf } from '../../policy/judges.ts';
import { applyLimits } from '../../policy/limits.ts';
import { wishesOf } from '../../policy/wishes.ts';
import { expand } from '../../resolve/environments.ts';
import { ALL_KINDS, itemsOf, KINDS } from '../../scope/kinds.ts';
import type { VerifiedStamp } from '../../signing/stamp.ts';

/** What a manifest has that deciding again under the stamp could not have given it. */
export function manifestExcess(admitted: Admitted, stamp: VerifiedStamp, written: RequestSpec): string[] {
  const stated = admitted.template ? expand(written, admitted.template) : written;
  const widened = beyondCeiling(admitted, stamp, stated);
  return widened.length > 0 ? widened : altered(admitted, stamp, stated).map((field) => `another ${field}`);
}

/** The parts that may narrow. */
function beyondCeiling({ manifest, template }: Admitted, { ceiling }: VerifiedStamp, stated: RequestSpec) {
  const wishes = wishesOf(withDefaults(stated), { sharesAccount: template?.serviceAccount === 'parent' });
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
  const limits = Object.entries(ceiling.limits).filter(([key, most]) => {
    const limit = manifest.limits[key as keyof Manifest['limits']];
    return limit === undefined || compareQuantities(limit, most) > 0;
  });
  const { modelRoute, scope, network } = manifest;
  const rerouted = modelRoute && (modelRoute.name !== scope.model || reachOf(modelRoute) !== ceiling.route);
  return [
    ...items,
    ...(rerouted ? ['another modelRoute'] : []),
    ...limits.map(([key]) => `a higher limit on ${key}`),
    ...[
      ...network.internal.filter((entry) => !ceiling.network.internal.includes(entry)),
      ...ceiling.network.deniedRanges.filter((range) => !network.deniedRanges.includes(range)),
    ].map((address) => `access to ${address}`),
  ];
}

/** Every other field follows from the spec and the stamp, so the manifest is built again and compared whole. */
function altered({ manifest, template }: Admitted, { claims, ceiling }: VerifiedStamp, stated: RequestSpec) {
  const { network, limits, modelRoute, launch, sharedServiceAccount = '' } = manifest;
  const { lineage } = claims;
  const spec = withDefaults(stated);
  const amounts = applyLimits(stated, spec, [], { ...ceiling, limits });
  const { agent = stated.agent?.slug, subagents = [], maxConcurrent } = template ?? {};
  const expected = buildManifest(
    {
      metadata: claims,
      spec: stated,
      lineage,
      launch:
        agent === undefined ? undefined : ({ ...launch, agent, subagents, maxConcurrent } as typeof launch),
      sharesAccount: template?.serviceAccount === 'parent',
      parent: {
        serviceAccount: lineage.ancestors.find(({ name }) => name === sharedServiceAccount)?.name ?? '',
      },
    },
    spec,
    itemsOf(manifest),
    { network, modelRoute, requests: amounts.requests, limits: amounts.limits },
  );
  return (Object.keys({ ...expected, ...manifest }) as (keyof Manifest)[]).filter(
    (key) => digest(expected[key]) !== digest(manifest[key]),
  );
}
