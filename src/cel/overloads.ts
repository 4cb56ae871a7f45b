import { collections } from './library/collections.ts';
import { conversions } from './library/conversions.ts';
import { network } from './library/network.ts';
import { operators } from './library/operators.ts';
import { quantity } from './library/quantity.ts';
import { compileRegex, regex } from './library/regex.ts';
import { strings } from './library/strings.ts';
import { compileZone, time } from './library/time.ts';
import { url } from './library/url.ts';
import { kindOf, type Value } from './values.ts';

export interface Overload {
  /** The receiver's type comes first. */
  readonly parameters: string[];
  readonly returns: string;
  /** A test for each operand. Values are checked even where their type is known: a `dyn` may have slipped in. */
  readonly guards: ((value: Value) => boolean)[];
  readonly run: (...operands: unknown[]) => Value;
}

/** What stands before the dot in `sets.contains(a, b)` is no receiver. */
export const NAMESPACES = new Set(['sets', 'strings', 'optional', 'ip']);

/** Parameters that take only a string literal, because making sense of it costs too much to do for each request. */
export const COMPILED: Partial<Record<string, { what: string; compile: (text: string) => unknown }>> = {
  regex: { what: 'a regular expression', compile: compileRegex },
  zone: { what: 'a time zone', compile: compileZone },
};

function guardOf(parameter: string): (value: Value) => boolean {
  if (parameter.length === 1 || COMPILED[parameter]) return () => true;
  const [kind] = parameter.split('<');
  const element = /^list<([a-z]+)>$/.exec(parameter)?.[1];
  if (!element) return (value) => kindOf(value) === kind;
  return (value) => Array.isArray(value) && (value.length === 0 || kindOf(value[0] as Value) === element);
}

const SIGNATURE = /^(?:(.+)\.)?([^.(]+)\((.*)\): (.+)$/;

let byName: Map<string, Overload[]> | undefined;

/** Overloads by name: `size`, `.size` for the method, `sets.contains` or `+`. */
export function overloads(): ReadonlyMap<string, Overload[]> {
  if (byName) return byName;
  byName = new Map();
  const tables = [operators, conversions, strings, collections, regex, time, quantity, url, network];
  for (const [signature, run] of tables.flatMap((table) => Object.entries(table()))) {
    const [, before, called = '', list = '', returns = ''] = SIGNATURE.exec(signature) ?? [];
    const parameters: string[] = list.match(/\w+(<.*?>+)?/g) ?? [];
    const isMethod = before !== undefined && !NAMESPACES.has(before);
    const name = isMethod ? `.${called}` : before ? `${before}.${called}` : called;
    if (isMethod) parameters.unshift(before);
    const overload = { parameters, returns, guards: parameters.map(guardOf), run: run as Overload['run'] };
    byName.getOrInsert(name, []).push(overload);
  }
  return byName;
}
