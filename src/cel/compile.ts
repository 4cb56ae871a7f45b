import { EvaluationError, ParseError, type ParseResult, TypeError as CheckError } from '@marcbachmann/cel-js';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../api/text.ts';
import type { Bindings } from './bindings.ts';
import { Budget, charge, EXPRESSION_STEPS, metered } from './budget.ts';
import { environment, MAX_DEPTH, MAX_NODES } from './environment.ts';
import { CompileError, fail, oneLine } from './errors.ts';
import { BINDINGS, Tree } from './nodes/tree.ts';
import { Source } from './source.ts';
import { kindOf, type Value } from './values.ts';

export { CompileError };

/** A type as CEL writes it, such as `list<string>`. */
export type CelType = string;

export interface CompileContext {
  /** The type of each `variables.NAME`. */
  variables: Readonly<Record<string, CelType>>;
  /** Whether `item` exists. */
  item?: boolean;
  returns?: 'bool';
}

export interface Program {
  readonly source: string;
  readonly type: CelType;
  /** The top-level names that it mentions, such as `now`. */
  readonly reads: ReadonlySet<string>;
  /** Throws an Error with a one-line message if the expression fails or the budget runs out. */
  evaluate(bindings: Bindings, budget: Budget): unknown;
}

const MAX_SOURCE = 4096;

const LIMITS: Partial<Record<string, string>> = {
  [`Exceeded maxAstNodes (${MAX_NODES})`]: `has more than ${MAX_NODES} operators and operands: move a part into a variable`,
  [`Exceeded maxDepth (${MAX_DEPTH})`]: `nests more than ${MAX_DEPTH} deep: move a part into a variable`,
};

/** Sized by an estimate in bytes. Policies are recompiled whole when they change, and namespaces copy each other's. */
const cache = new LRUCache<string, Program>({ maxSize: 32 * 2 ** 20 });

export function compile(source: string, context: CompileContext): Program {
  if (source.length > MAX_SOURCE) {
    throw new CompileError(
      `is longer than ${MAX_SOURCE} characters: move a part into a variable`,
      source,
      MAX_SOURCE,
    );
  }
  const mentioned = Object.entries(context.variables).filter(([name]) => source.includes(name));
  const key = JSON.stringify([source, mentioned, context.item, context.returns]);
  let program = cache.get(key);
  if (!program) {
    // Regular expressions and other literals are compiled along with the source, on a budget of their own.
    const literals = new Budget(EXPRESSION_STEPS);
    program = metered(literals, () => build(new Source(source), context));
    const tokens = source.match(/\w+|\S/g)?.length ?? 0;
    const literalSteps = EXPRESSION_STEPS - literals.remaining;
    cache.set(key, program, { size: 2000 + 8 * key.length + 1200 * tokens + 50 * literalSteps });
  }
  return program;
}

function build(source: Source, context: CompileContext): Program {
  try {
    const parsed = environment().parse(source.parseable);
    const { reads } = new Tree(parsed.ast, source, context);
    const checked = parsed.check();
    if (checked.error) throw checked.error;
    // A lone capital is the type of an empty list's elements.
    const type = (checked.type ?? 'dyn').replace(/\b[A-Z]\b/g, 'dyn');
    if (context.returns && type !== context.returns && type !== 'dyn') {
      throw source.error(`must be true or false, but is of type ${type}`, 0);
    }
    return { source: source.text, type, reads, evaluate: evaluator(parsed, context.returns) };
  } catch (error) {
    if (!(error instanceof ParseError || error instanceof CheckError)) throw error;
    const { summary, range } = error;
    throw source.error(
      LIMITS[summary] ?? summary.charAt(0).toLowerCase() + summary.slice(1),
      range?.start ?? 0,
    );
  }
}

function evaluator(parsed: ParseResult, returns?: 'bool'): Program['evaluate'] {
  return (bindings, budget) => {
    const scope: { [BINDINGS]?: Bindings | undefined } = { [BINDINGS]: bindings };
    try {
      const value = metered(budget, () => {
        charge(2);
        return parsed(scope) as Value;
      });
      return returns && typeof value !== 'boolean'
        ? fail(`must be true or false, but is of type ${kindOf(value)}`)
        : value;
    } catch (error) {
      // The caller goes on to other expressions, so a failure must cost it no less than one that was absorbed.
      budget.remaining = Math.max(0, budget.remaining - 200);
      return fail(oneLine(error instanceof EvaluationError ? error.summary : messageOf(error)));
    } finally {
      // A comprehension keeps its last scope, which must not keep the request.
      scope[BINDINGS] = undefined;
    }
  };
}
