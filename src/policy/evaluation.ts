import type { Kind } from '../api/decision.ts';
import { fieldName, type Path } from '../api/parse.ts';
import { messageOf, shorten } from '../api/text.ts';
import type { Bindings } from '../cel/bindings.ts';
import type { Budget } from '../cel/budget.ts';
import type { Expression, Policy, Rule, Tier } from './compile.ts';

/** An expression that gave no answer. */
export interface Fault {
  tier: Tier;
  message: string;
  /** Whether it must refuse the request. One that could only have granted something merely grants nothing. */
  fatal: boolean;
}

/** One policy, evaluated for one request. Errors never widen: each is kept in `faults` and counts against the request. */
export class Evaluation {
  readonly policy: Policy;
  /** By field, so that a `where` that fails for every item is reported once. */
  readonly faults = new Map<string, Fault>();
  /** The granting rules with a condition that failed. */
  readonly failedRules = new Set<Rule>();
  readonly applies: boolean;
  /** The rules whose `when` holds. */
  readonly allow: Policy['allow'] = [];
  readonly deny: Policy['deny'] = [];
  readonly approvals: Policy['approvals'] = [];
  /** The `require` rules that the request does not meet. */
  readonly unmet: Policy['require'] = [];

  readonly #bindings: Bindings;
  readonly #budget: Budget;
  readonly #variables = new Map<string, { value: unknown } | { error: Error }>();

  constructor(policy: Policy, bindings: Bindings, budget: Budget) {
    this.policy = policy;
    this.#budget = budget;
    this.#bindings =
      policy.variables.size > 0 ? bindings.withVariables((name) => this.#variable(name)) : bindings;

    const [problem] = policy.problems;
    if (problem) this.#fail(problem.path, problem.message, true);
    this.applies = !problem && (!policy.match || this.#test(policy.match, true) === true);
    if (!this.applies) return;

    this.allow = policy.allow.filter((rule) => this.inForce(rule));
    this.deny = policy.deny.filter((rule) => this.inForce(rule));
    this.approvals = policy.approvals.filter((rule) => this.inForce(rule));
    this.unmet = policy.require.filter(({ expression }) => this.#test(expression, true) === false);
  }

  inForce(rule: Rule): boolean {
    return this.#meets(rule, rule.when);
  }

  /** Whether a rule that is in force covers the item. */
  covers(rule: Rule, kind: Kind, item: string): boolean {
    const matcher = rule.matchers[kind];
    if (!matcher) return false;
    if ((this.#budget.remaining -= matcher.cost) < 0) {
      this.#fail(
        rule.path.slice(0, 1),
        'ran out of steps for this request; use fewer wildcards or cheaper expressions',
        true,
      );
      return false;
    }
    return matcher.covers(item) && this.#meets(rule, rule.where, item);
  }

  #meets(rule: Rule, condition: Expression | undefined, item?: string): boolean {
    const met = !condition || this.#test(condition, rule.sense === 'restrict', item);
    if (met === undefined && rule.sense === 'grant') this.failedRules.add(rule);
    return met === true;
  }

  #test({ program, path }: Expression, fatal: boolean, item?: string): boolean | undefined {
    try {
      const bindings = item === undefined ? this.#bindings : this.#bindings.withItem(item);
      return program.evaluate(bindings, this.#budget) === true;
    } catch (error) {
      this.#fail(path, messageOf(error), fatal);
      return undefined;
    }
  }

  #variable(name: string): unknown {
    let outcome = this.#variables.get(name);
    if (!outcome) {
      try {
        outcome = { value: this.policy.variables.get(name)?.evaluate(this.#bindings, this.#budget) };
      } catch (error) {
        outcome = { error: new Error(`variables.${name}: ${messageOf(error)}`) };
      }
      this.#variables.set(name, outcome);
    }
    if ('error' in outcome) throw outcome.error;
    return outcome.value;
  }

  #fail(path: Path, cause: string, fatal: boolean): void {
    const field = fieldName(path);
    const { tier, name } = this.policy;
    if (!this.faults.has(field))
      this.faults.set(field, {
        tier,
        message: `${tier} policy ${name}, ${field}: ${shorten(cause, 300)}`,
        fatal,
      });
  }
}

/** Each granting rule with a condition that failed, with a name that lasts through edits of its policy. */
export const failedRulesOf = (applicable: readonly Evaluation[]) =>
  applicable.flatMap(({ policy, failedRules }) =>
    [...failedRules].map((rule) => ({
      id: `${policy.id}/${String(rule.path[1])}/${rule.name}`,
      by: rule.path[1] === 'spawns' ? 'parent' : policy.tier,
      rule,
    })),
  );
