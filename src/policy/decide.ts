import {
  refusal,
  type ApprovalRequirement,
  type Ceiling,
  type Dropped,
  type Refusal,
  type SpawnTerms,
} from '../api/decision.ts';
import type { Manifest, Network } from '../api/manifest.ts';
import { API_VERSION, requests } from '../api/resources.ts';
import { bind, type Bindings } from '../cel/bindings.ts';
import { Budget } from '../cel/budget.ts';
import { parseImage, type Image } from '../scope/images.ts';
import { allOf, firedApprovals } from './approvals.ts';
import { buildManifest } from './build-manifest.ts';
import type { Tier } from './compile.ts';
import { withDefaults, type FilledSpec } from './defaults.ts';
import type { Evaluation } from './evaluation.ts';
import { intersect, report, type Intersection } from './intersect.ts';
import { ceilingJudge, modelRoute, reachOf, routeJudge, tierJudge, type Judge } from './judges.ts';
import { applyLimits } from './limits.ts';
import { networkOf } from './network.ts';
import { flawsOf, idleFields } from './request-checks.ts';
import type { Policies, Situation } from './situation.ts';
import { parenthood } from './spawns.ts';
import { evaluateTiers, POLICY_STEPS } from './tiers.ts';
import { wishesOf, type Wish } from './wishes.ts';

interface Outcome {
  dropped: Dropped[];
  refusals: Refusal[];
  /** About anything but dropped items. */
  warnings: string[];
  /** The digest of each policy that applied, by id. */
  policies: Record<string, string>;
  /** The steps spent on the namespace's policies. */
  steps: number;
}

/** How a decision was reached, for revocation and for the tools that explain it. */
export interface Reasoning extends Intersection {
  wishes: Wish[];
  judges: Judge[];
  applicable: Evaluation[];
  network: Network;
  /** The tiers that had no policy, or one whose failure refuses the request. */
  failing: Tier[];
}

export interface Allowed extends Outcome {
  allowed: true;
  manifest: Manifest;
  approvals: ApprovalRequirement[];
  spawn?: SpawnTerms;
  reasoning: Reasoning;
}

export interface Refused extends Outcome {
  allowed: false;
  /** Absent if the request was refused before policy was asked. */
  reasoning?: Reasoning;
}

export type Decision = Allowed | Refused;

export const refused = (refusals: Refusal[]): Refused => ({
  allowed: false,
  refusals,
  dropped: [],
  warnings: [],
  policies: {},
  steps: 0,
});

export interface DecideOptions {
  /** Set when deciding again about something already admitted. */
  ceiling?: Ceiling;
}

/**
 * admitted = requested ∩ platform policy ∩ namespace policy ∩ parent
 *
 * Pure: the same situation and policies give the same decision. Policies in audit mode take no part in it.
 */
export function decide(situation: Situation, policies: Policies, { ceiling }: DecideOptions = {}): Decision {
  const spec = withDefaults(situation.spec);
  const flaws = flawsOf(situation.spec, spec, situation.sandboxInstalled);
  const image = spec.agent.image && parseImage(spec.agent.image.containerImage);
  if (!image) return refused(flaws);

  const budget = new Budget(POLICY_STEPS);
  const tiers = evaluateTiers(
    policies,
    bindingsOf(situation, spec, image),
    situation.metadata.namespace,
    budget,
  );
  const platform = tiers.applicable.get('platform') ?? [];
  const applicable = platform.concat(tiers.applicable.get('namespace') ?? []);
  const parent = parenthood(situation, tiers.applicable);

  const wishes = wishesOf(spec, {
    sharesAccount: situation.sharesAccount,
    workspace: ceiling?.scope.workspace ?? parent?.workspace,
  });
  const judges = [
    ...[...tiers.applicable].map(([tier, evaluations]) => tierJudge(tier, evaluations)),
    routeJudge(platform, ceiling),
    ...(parent ? [parent.judge] : []),
    ...(ceiling ? [ceilingJudge(ceiling)] : []),
  ];
  const intersection = intersect(wishes, judges);
  const { admitted } = intersection;

  const narrowing = report(intersection, spec.delegation.strict);
  const { refusals: excesses, ...amounts } = applyLimits(
    situation.spec,
    spec,
    applicable.map(({ policy }) => policy),
    ceiling,
  );
  const network = networkOf(applicable, admitted, ceiling?.network);
  const approvals = allOf([
    ...firedApprovals(applicable, admitted),
    ...(parent?.approvals ?? []),
    ...(ceiling?.approvals ?? []),
  ]);
  // Gathered last, when every expression has had its turn to fail.
  const faults = tiers.evaluated.flatMap((evaluation) => [...evaluation.faults.values()]);

  const fatal = faults.filter(({ fatal }) => fatal);

  const refusals = [
    ...flaws,
    ...tiers.refusals,
    ...fatal.map(({ message }) =>
      refusal('PolicyError', 'spec', `${message}; ask its owner to fix the policy`),
    ),
    ...(parent?.refusals ?? []),
    ...applicable.flatMap(unmetRequirements),
    ...narrowing.refusals,
    ...excesses,
  ];
  const outcome = {
    dropped: narrowing.dropped,
    refusals,
    warnings: [
      ...faults.filter(({ fatal }) => !fatal).map(({ message }) => `${message}; the rule allows nothing`),
      ...idleFields(situation.spec, spec, wishes, admitted),
    ],
    policies: Object.fromEntries(applicable.map(({ policy }) => [policy.id, policy.digest])),
    steps: POLICY_STEPS - budget.remaining,
    reasoning: {
      wishes,
      judges,
      applicable,
      network,
      failing: [...tiers.missing, ...fatal.map(({ tier }) => tier)],
      ...intersection,
    },
  };
  if (refusals.length > 0) return { allowed: false, ...outcome };

  const route = admitted.model
    .map((name) => modelRoute(platform, name))
    .find((found) => typeof found !== 'string');
  const manifest = buildManifest(situation, spec, admitted, { network, modelRoute: route, ...amounts });
  return { allowed: true, manifest, approvals, spawn: parent?.terms, ...outcome };
}

/** What a decision granted, as the bound on deciding again. */
export function ceilingOf({ manifest, approvals }: Pick<Allowed, 'manifest' | 'approvals'>): Ceiling {
  const { scope, features, network, limits, modelRoute } = manifest;
  return { scope, features, network, limits, approvals, route: modelRoute && reachOf(modelRoute) };
}

function unmetRequirements({ policy, unmet }: Evaluation): Refusal[] {
  return unmet.map(({ name, message, expression }) =>
    refusal(
      'RequirementFailed',
      'spec',
      `${policy.tier} policy ${policy.name}, rule ${name}: ${message ?? `must meet ${expression.program.source}`}`,
    ),
  );
}

function bindingsOf(
  { metadata, lineage, sessionState, namespaceObject, now }: Situation,
  spec: FilledSpec,
  image: Image,
): Bindings {
  const parent = lineage.ancestors.at(-1);
  return bind({
    object: { apiVersion: API_VERSION, kind: requests.kind, metadata, spec },
    requester: lineage.root,
    parent: parent ? { name: parent.name, depth: lineage.ancestors.length - 1 } : null,
    session: { state: sessionState },
    namespaceObject,
    image,
    now: new Date(now),
  });
}
