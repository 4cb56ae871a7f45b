import type { Revoked } from '../api/decision.ts';
import { digest } from '../api/digest.ts';
import type { StoredRequest } from '../api/request.ts';
import type { Admitted } from '../api/status.ts';
import { ceilingOf, decide, refused, type Decision } from '../policy/decide.ts';
import { unnamed } from '../policy/judges.ts';
import type { Situation } from '../policy/situation.ts';
import { ALL_KINDS, itemsOf } from '../scope/kinds.ts';
import { parseSpec } from './review.ts';
import { situate } from './situate.ts';
import type { ClusterView } from './view.ts';

/** Decides again about an admitted request, under today's policy and within what was admitted. Undefined if its spec has been altered. */
export function decideAgain(
  view: ClusterView,
  request: StoredRequest,
  admitted: Admitted,
  now: number,
): (Decision & { situation?: Situation }) | undefined {
  const spec = parseSpec(request.spec);
  if (Array.isArray(spec) || digest(spec) !== admitted.specDigest) return undefined;
  const { lineage, manifest, template, sessionState } = admitted;
  const situation = situate(
    view,
    { metadata: request.metadata, spec, lineage, launch: manifest.launch, template, sessionState },
    now,
  );
  if ('reason' in situation) return refused([situation]);
  return {
    ...decide(situation, view.policies(manifest.namespace), { ceiling: ceilingOf(admitted) }),
    situation,
  };
}

/** What the agent was given and may no longer hold. Undefined if policy is missing or failing, which changes nothing. */
export function revocations(
  view: ClusterView,
  request: StoredRequest,
  admitted: Admitted,
  now: number,
): Revoked[] | undefined {
  const { manifest } = admitted;
  const held = itemsOf(manifest);
  const all = ALL_KINDS.flatMap((kind) => held[kind].map((item) => ({ kind, item })));
  const decision = decideAgain(view, request, admitted, now);
  if (!decision)
    return all.map((each) => ({
      ...each,
      by: 'admission',
      ...unnamed('the spec has changed since it was admitted'),
    }));

  const { reasoning } = decision;
  if (!reasoning?.sound) return undefined;
  const lost = all
    .filter(({ kind, item }) => !reasoning.admitted[kind].includes(item))
    .map(({ kind, item }): Revoked => {
      const cause = reasoning.withheld.find((each) => each.kind === kind && each.item === item);
      // Only an inherited workspace can stop being asked for.
      const { by, policy, rule, message } = cause ?? {
        by: 'parent',
        ...unnamed('the parent no longer holds it'),
      };
      return { kind, item, by, policy, rule, message };
    });

  const news = (kind: Revoked['kind'], before: string[], after: string[], message: string) =>
    after
      .filter((item) => !before.includes(item))
      .map((item): Revoked => ({ kind, item, by: 'platform', ...unnamed(message) }));
  return [
    ...lost,
    ...news(
      'deniedRanges',
      manifest.network.deniedRanges,
      reasoning.network.deniedRanges,
      'a deny rule now names this range',
    ),
    ...news('internal', reasoning.network.internal, manifest.network.internal, 'policy no longer opens it'),
  ];
}
