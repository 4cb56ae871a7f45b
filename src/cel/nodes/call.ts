import type { ASTNode } from '@marcbachmann/cel-js';
import { didYouMean } from '../../api/suggest.ts';
import { messageOf } from '../../api/text.ts';
import { charge, OutOfSteps } from '../budget.ts';
import { fail } from '../errors.ts';
import type { Checker, Evaluate, Meaning, Type } from '../internals.ts';
import { COMPILED, type Overload, overloads } from '../overloads.ts';
import type { Source } from '../source.ts';
import { chargeText, kindOf, type Value } from '../values.ts';

/** Functions that parse a string. Given a literal they do so at once, and a bad one is refused. */
const PARSERS = new Set(['timestamp', 'duration', 'quantity', 'url', 'ip', 'cidr']);

/** These charge for what they read of a string. */
const SELF_METERED = new Set(['==', '!=', '<', '<=', '>', '>=']);

/** The methods that cel-js evaluates. */
export const MACROS = ['all', 'exists', 'exists_one', 'map', 'filter', 'or', 'orValue'];

function describe(name: string, types: string[]): string {
  if (name.startsWith('.')) return `${types[0] ?? ''}${name}(${types.slice(1).join(', ')})`;
  if (/^(?!in$)\w/.test(name)) return `${name}(${types.join(', ')})`;
  return types.length === 1 ? name + types.join() : types.join(` ${name} `);
}

/** Works out what `A` and `B` stand for. Returns false if one of them would have to be two types. */
function infer(
  checker: Checker,
  declared: Type | undefined,
  actual: Type | undefined,
  found: Map<string, Type>,
): boolean {
  if (!declared) return true;
  const type = actual ?? checker.getType('dyn');
  if (declared.kind !== 'param') {
    return (
      infer(checker, declared.keyType, type.keyType, found) &&
      infer(checker, declared.valueType, type.valueType, found)
    );
  }
  const earlier = found.get(declared.name) ?? type;
  const both = earlier.unify(checker.registry, type) ?? nullable(earlier, type) ?? nullable(type, earlier);
  if (both) found.set(declared.name, both);
  return both !== undefined;
}

/** An object may be compared with null. */
function nullable(type: Type, other: Type): Type | undefined {
  return other.name === 'null' && type.kind === 'message' ? type : undefined;
}

/** What an overload returns for these types, if it takes them. */
function resultOf(checker: Checker, { parameters, returns }: Overload, types: Type[]): Type | undefined {
  if (parameters.length !== types.length) return undefined;
  const found = new Map<string, Type>();
  const fits = types.every((type, i) => {
    const name = parameters[i] as string;
    const declared = checker.getType(COMPILED[name] ? 'string' : name);
    return type.matches(declared) && infer(checker, declared, type, found);
  });
  return fits ? checker.getType(returns).templated(checker.registry, found) : undefined;
}

function dispatcher(name: string, candidates: Overload[]): (values: Value[]) => Value {
  const chargesText = !SELF_METERED.has(name);
  return (values) => {
    for (const value of values) {
      if (chargesText && (typeof value === 'string' || value instanceof Uint8Array)) chargeText(value.length);
    }
    for (const { guards, run } of candidates) {
      charge(1);
      if (guards.every((accepts, i) => accepts(values[i] as Value))) return run(...values);
    }
    return fail(`no such overload: ${describe(name, values.map(kindOf))}`);
  };
}

/** Runs at compile time, where a failure is the fault of the literal at `offset`. */
function atOnce<T>(source: Source, offset: number, work: () => T): T {
  try {
    return work();
  } catch (error) {
    const tooMany = 'the regular expressions, time zones and other literals of this expression are too large';
    throw source.error(error instanceof OutOfSteps ? tooMany : messageOf(error), offset);
  }
}

function compiledOperand(source: Source, operand: ASTNode, parameter = ''): Value | undefined {
  const compiled = COMPILED[parameter];
  if (!compiled) return undefined;
  const text = operand.op === 'value' ? operand.args : undefined;
  if (typeof text !== 'string') {
    throw source.error(`${compiled.what} must be a string literal`, operand.start);
  }
  return atOnce(source, operand.start, () => compiled.compile(text) as Value);
}

/** An operator, function or method, with the meaning that Kubernetes gives it. */
export function call(source: Source, name: string, operands: ASTNode[], offset: number): Meaning {
  return (checker, scope) => {
    const types = operands.map((operand) => checker.check(operand, scope));
    const named = overloads().get(name);
    if (!named) throw source.error(unknownFunction(name), offset);
    const results = named.map((overload) => resultOf(checker, overload, types));
    const candidates = named.filter((_, i) => results[i]);
    const [first] = candidates;
    const [type, ...otherTypes] = new Set(results.filter((result) => result !== undefined));
    if (!first || !type) {
      const names = types.map((type) => checker.formatType(type));
      throw source.error(`no such overload: ${describe(name, names)}`, offset);
    }

    const dispatch = dispatcher(name, candidates);
    const [literal] = operands;
    if (PARSERS.has(name) && literal?.op === 'value') {
      const value = atOnce(source, literal.start, () => dispatch([literal.args]));
      return { type, evaluate: () => value };
    }
    const compiled = operands.map((operand, i) => compiledOperand(source, operand, first.parameters[i]));
    const evaluate: Evaluate = (evaluator, _, scope) =>
      dispatch(operands.map((operand, i) => compiled[i] ?? evaluator.run(operand, scope)));
    return { type: otherTypes.length > 0 ? checker.getType('dyn') : type, evaluate };
  };
}

function unknownFunction(name: string): string {
  const isMethod = name.startsWith('.');
  const bare = (text: string) => text.replace(/^\./, '');
  const known = [...overloads().keys(), 'has', ...MACROS.map((macro) => `.${macro}`)];
  if (known.includes(name)) return `${bare(name)}() does not take these arguments`;
  const hint = didYouMean(
    bare(name),
    known.filter((other) => /^\.?\w/.test(other) && other.startsWith('.') === isMethod).map(bare),
  );
  return `unknown function "${bare(name)}"${hint.startsWith(',') ? hint : ''}`;
}
