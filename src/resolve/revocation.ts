import type { Dropped, Revoked } from '../api/decision.ts';
import { digest } from '../api/digest.ts';
import type { StoredRequest } from '../api/request.ts';
import type { Admitted } from '../api/status.ts';
import { ceilingOf, decide, refused, type Decision, type Reasoning } from '../policy/decide.ts';
import { failedRulesOf } from '../policy/evaluation.ts';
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
  const metadata = { ...request.metadata, ...admitted.metadata };
  const situation = situate(
    view,
    { metadata, spec, lineage, launch: manifest.launch, template, sessionState },
    now,
  );
  if ('reason' in situation) return refused([situation]);
  return {
    ...decide(situation, view.policies(manifest.namespace), { ceiling: ceilingOf(admitted) }),
    situation,
  };
}

/**
 * What the agent was given and may no longer hold; undefined if that stays as it is. A policy that is missing or failing
 * takes nothing away and gives nothing back, but it does not shield an item from the other policies either.
 */
export function revocations(
  view: ClusterView,
  request: StoredRequest,
  admitted: Admitted,
  now: number,
): Revoked[] | undefined {
  const { network } = admitted.manifest;
  const held = itemsOf(admitted.manifest);
  const all = ALL_KINDS.flatMap((kind) => held[kind].map((item) => ({ kind, item })));
  const decision = decideAgain(view, request, admitted, now);
  if (!decision)
    return all.map((each) => ({
      ...each,
      by: 'admission',
      ...unnamed('the spec has changed since it was admitted'),
    }));

  const { reasoning } = decision;
  if (!reasoning) return undefined;
  const lost = all.filter(({ kind, item }) => !reasoning.admitted[kind].includes(item));
  const denied = changes(
    'deniedRanges',
    network.deniedRanges,
    reasoning.network.deniedRanges,
    'a deny rule now names this range',
  );
  const closed = changes(
    'internal',
    reasoning.network.internal,
    network.internal,
    'policy no longer opens it',
  );
  const found = [...lost.map((each) => causeOf(each, reasoning)), ...denied, ...closed];
  // A rule that failed at admission too has given the agent nothing, so its failure can hide nothing.
  const doubts = failedRulesOf(reasoning.applicable).filter(({ id }) => !admitted.failedRules?.includes(id));
  const { failing } = reasoning;
  if (failing.length + doubts.length === 0) return found;

  const earlier = request.status?.revoked ?? [];
  const standing = failing.length > 0 ? earlier : earlier.filter(among(found));
  const platformInDoubt = failing.includes('platform') || doubts.some(({ by }) => by === 'platform');
  const certain = [
    ...lost.flatMap((each) => certainCauseOf(each, reasoning, doubts) ?? []),
    ...denied,
    ...(platformInDoubt ? [] : closed),
  ].filter((each) => !among(earlier)(each));
  return certain.length > 0 || standing.length < earlier.length ? [...standing, ...certain] : undefined;
}

const among =
  (list: readonly Revoked[]) =>
  ({ kind, item }: Revoked) =>
    list.some((each) => each.kind === kind && each.item === item);

type Item = Pick<Dropped, 'kind' | 'item'>;

function causeOf({ kind, item }: Item, { withheld }: Reasoning): Revoked {
  const cause = withheld.find((each) => each.kind === kind && each.item === item);
  const { by, policy, rule, message } = cause ?? { by: 'admission', ...unnamed('it was never asked for') };
  return { kind, item, by, policy, rule, message };
}

/** An objection that no failure can be behind. */
function certainCauseOf(
  { kind, item }: Item,
  { judges, failing }: Reasoning,
  doubts: ReturnType<typeof failedRulesOf>,
): Revoked | undefined {
  for (const judge of judges) {
    const { by } = judge;
    const objection = judge.objection(kind, item);
    if (!objection || by === 'admission') continue;
    const named = objection.rule !== null;
    const denied = named && by !== 'parent';
    const mayGrant = doubts.some((doubt) => doubt.by === by && doubt.rule.matchers[kind]?.covers(item));
    // The parent's rules are in both tiers.
    const incomplete = by === 'parent' ? !named && failing.length > 0 : failing.includes(by);
    if (denied || !(mayGrant || incomplete)) return { kind, item, by, ...objection };
  }
  return undefined;
}

const changes = (kind: Revoked['kind'], before: string[], after: string[], message: string): Revoked[] =>
  after
    .filter((item) => !before.includes(item))
    .map((item) => ({ kind, item, by: 'platform', ...unnamed(message) }));
