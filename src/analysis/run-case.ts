import { describeRefusal } from '../api/decision.ts';
import type { ClusterView } from '../resolve/view.ts';
import type { Coverage } from './coverage.ts';
import { differences } from './expectation.ts';
import { breaches, type Nevers } from './never.ts';
import { play } from './scenario.ts';
import type { TestCase } from './suite.ts';

export interface Bench {
  view: ClusterView;
  now: number;
  nevers: readonly Nevers[];
  coverage: Coverage;
}

/** What is wrong with the outcome of a case, line by line. Empty if it passes. */
export function runCase({ scenario, expect }: TestCase, { view, now, nevers, coverage }: Bench): string[] {
  return play(scenario, view, now).flatMap(({ step, review }, index) => {
    coverage.record(review);
    const unexpected =
      step === scenario
        ? differences(expect, review)
        : review.refusals.map((each) => `! parents[${index}] is refused: ${describeRefusal(each)}`);
    const withoutParent = (step.sessionState ?? step.spawned) && review.situation && !review.situation.parent;
    return [
      ...(withoutParent
        ? ['! sessionState and spawned need a parent, and this requester is not an agent']
        : []),
      ...unexpected,
      ...breaches(nevers, review).map(({ message }) => `! ${message}`),
    ];
  });
}
