/** The most that one evaluation may use, however much its budget has left. A step is one node visited. */
export const EXPRESSION_STEPS = 20_000;

/** Steps shared by many evaluations. */
export class Budget {
  remaining: number;

  constructor(steps: number) {
    this.remaining = steps;
  }
}
