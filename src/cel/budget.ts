/**
 * The most that one evaluation may use, however much its budget has left: about a millisecond.
 *
 * A step is one node of an expression, one element of a list or 16 characters of a string, and takes 25 to
 * 100 ns. Costlier work, such as a regular expression or an error that `||` absorbs, is charged in proportion.
 */
export const EXPRESSION_STEPS = 20_000;

/** Steps shared by many evaluations. It never goes below zero. */
export class Budget {
  remaining: number;

  constructor(steps: number) {
    this.remaining = steps;
  }
}

export class OutOfSteps extends Error {}

// Evaluation is synchronous, so one meter can serve every operator and function without being handed to each.
let budget = new Budget(0);
let allowance = 0;

/** Pays for work before it is done. */
export function charge(steps: number): void {
  if (steps <= allowance && steps <= budget.remaining) {
    allowance -= steps;
    budget.remaining -= steps;
    return;
  }
  const alone = allowance <= budget.remaining;
  budget.remaining -= Math.min(allowance, budget.remaining);
  allowance = 0;
  throw new OutOfSteps(
    alone
      ? `too costly: an expression may take ${EXPRESSION_STEPS} steps`
      : 'too costly: the steps that it shares with other expressions are used up',
  );
}

/** Runs `work`, charging to `payer`. Calls nest, as when an expression reads a variable. */
export function metered<T>(payer: Budget, work: () => T): T {
  const outerBudget = budget;
  const outerAllowance = allowance;
  budget = payer;
  allowance = EXPRESSION_STEPS;
  try {
    return work();
  } finally {
    budget = outerBudget;
    allowance = outerAllowance;
  }
}
