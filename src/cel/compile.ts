import { Environment, EvaluationError, type ParseError } from '@marcbachmann/cel-js';
import type { Bindings } from './bindings.ts';
import type { Budget } from './budget.ts';

/** A type as CEL writes it, such as `list<string>`. */
export type CelType = string;

export interface Program {
  readonly source: string;
  readonly type: CelType;
  readonly reads: ReadonlySet<string>;
  evaluate(bindings: Bindings, budget: Budget): unknown;
}

export class CompileError extends Error {
  readonly line: number;
  readonly column: number;
  readonly offset: number;

  constructor(message: string, source: string, offset: number) {
    super(message);
    const before = source.slice(0, offset);
    this.offset = offset;
    this.line = before.split('\n').length;
    this.column = offset - before.lastIndexOf('\n');
  }
}

export function compile(
  source: string,
  context: { variables: Readonly<Record<string, CelType>>; item?: boolean; returns?: 'bool' },
): Program {
  const names = ['object', 'requester', 'parent', 'session', 'namespaceObject', 'image', 'now', 'variables'];
  if (context.item) names.push('item');
  const environment = new Environment({ enableOptionalTypes: true });
  for (const name of names) environment.registerVariable(name, 'dyn');
  const { error, type = 'dyn' } = environment.check(source) as { error?: ParseError; type?: string };
  if (error) throw new CompileError(error.summary, source, error.range?.start ?? 0);
  if (context.returns && type !== 'bool' && type !== 'dyn') {
    throw new CompileError(`must be true or false, but is of type ${type}`, source, 0);
  }
  const run = environment.parse(source);
  return {
    source,
    type,
    reads: new Set(names.filter((name) => source.includes(name))),
    evaluate(bindings, budget) {
      if (--budget.remaining < 0) throw new Error('ran out of steps');
      try {
        const value: unknown = run(Object.assign(new Map(), { get: bindings.read }));
        if (context.returns && typeof value !== 'boolean') throw new Error('must be true or false');
        return value;
      } catch (error) {
        throw error instanceof EvaluationError ? new Error(error.summary) : error;
      }
    },
  };
}
