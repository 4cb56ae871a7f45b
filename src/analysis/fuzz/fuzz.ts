import * as fc from 'fast-check';
import type { Review } from '../../resolve/review.ts';
import { ALL_KINDS, itemsOf } from '../../scope/kinds.ts';
import { Coverage, type RuleRef } from '../coverage.ts';
import type { Nevers } from '../never.ts';
import { policiesOf, type PolicySet } from '../policy-set.ts';
import { play } from '../scenario.ts';
import { isScenario, type Scenario } from '../suite.ts';
import { violations } from './oracle.ts';
import { scenarios } from './scenarios.ts';
import { shrink } from './shrink.ts';

export interface FuzzOptions {
  nevers: readonly Nevers[];
  /** The suites' cases, which meet conditions that no guess would. */
  seeds: readonly Scenario[];
  seed: number;
  runs: number;
  now: number;
}

export interface FuzzReport {
  requests: number;
  admitted: number;
  /** The most ancestors that an admitted request had. */
  depth: number;
  /** Rules that no generated request reached, of which the run therefore says nothing. */
  unreached: RuleRef[];
  counterexamples: { message: string; scenario: Scenario }[];
}

const MAX_COUNTEREXAMPLES = 10;

export async function fuzz(
  set: PolicySet,
  { nevers, seeds, seed, runs, now }: FuzzOptions,
): Promise<FuzzReport> {
  const coverage = new Coverage(policiesOf(set).map(({ policy }) => policy));
  const tally = { requests: 0, admitted: 0, depth: 0 };
  const corpus = [...seeds];
  const seen = new Set<string>();
  const found = new Map<string, FuzzReport['counterexamples'][number]>();
  const faultsOf = (scenario: Scenario, turns = play(scenario, set.view, now)) =>
    violations(turns, set.view.policies(scenario.namespace), nevers);

  function attempt(scenario: Scenario): void {
    if (!isScenario(scenario)) return;
    const turns = play(scenario, set.view, now);
    for (const { review } of turns) {
      coverage.record(review);
      tally.requests++;
      if (!review.allowed) continue;
      tally.admitted++;
      tally.depth = Math.max(tally.depth, review.situation.lineage.ancestors.length);
    }
    const last = turns.at(-1);
    const traits = last?.step === scenario && last.review.allowed ? traitsOf(last.review) : [];
    if (traits.some((trait) => !seen.has(trait))) corpus.push(scenario);
    for (const trait of traits) seen.add(trait);

    for (const { id } of faultsOf(scenario, turns)) {
      if (found.has(id) || found.size === MAX_COUNTEREXAMPLES) continue;
      const faultIn = (candidate: Scenario) => faultsOf(candidate).find((fault) => fault.id === id);
      const shortest = prefixesOf(scenario).find(faultIn) ?? scenario;
      const smallest = shrink(
        shortest,
        (smaller): smaller is Scenario => isScenario(smaller) && faultIn(smaller) !== undefined,
      );
      found.set(id, { message: faultIn(smallest)?.message ?? id, scenario: smallest });
    }
  }

  // The property never fails, so that one run finds every distinct fault. fast-check shrinks choices, not what they build.
  const arbitrary = scenarios({ set, targets: nevers.map(({ policy }) => policy), corpus, now });
  await fc.assert(fc.property(arbitrary, attempt), { seed, numRuns: runs, plugins: [fc.unbiased()] });
  return { ...tally, unreached: coverage.untouched(), counterexamples: [...found.values()] };
}

/** An admitted request is worth varying if it is the first with one of these. */
function traitsOf({
  manifest,
  situation: { lineage },
  policies,
  approvals,
}: Review & { allowed: true }): string[] {
  const held = itemsOf(manifest);
  const place = [manifest.namespace, lineage.root.type, lineage.ancestors.length, approvals.length > 0].join(
    ' ',
  );
  const items = ALL_KINDS.flatMap((kind) => held[kind].map((item) => `${kind} ${item}`));
  return [...Object.keys(policies), ...items].map((trait) => `${place} ${trait}`);
}

/** The chain cut short after each of its parents. */
function prefixesOf({
  metadata,
  request,
  sessionState,
  spawned,
  parents = [],
  ...setting
}: Scenario): Scenario[] {
  return parents.map((step, index) => ({ ...setting, parents: parents.slice(0, index), ...step }));
}
