import { collections } from './library/collections.ts';
import { conversions } from './library/conversions.ts';
import { network } from './library/network.ts';
import { operators } from './library/operators.ts';
import { quantity } from './library/quantity.ts';
import { regex } from './library/regex.ts';
import { strings } from './library/strings.ts';
import { time } from './library/time.ts';
import { url } from './library/url.ts';
import type { Value } from './values.ts';

export interface Overload {
  /** The receiver's type comes first. */
  readonly parameters: string[];
  readonly returns: string;
  readonly run: (...operands: unknown[]) => Value;
}

/** What stands before the dot in `sets.contains(a, b)` is no receiver. */
export const NAMESPACES = new Set(['sets', 'strings', 'optional', 'ip']);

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
    byName.set(name, [...(byName.get(name) ?? []), { parameters, returns, run: run as Overload['run'] }]);
  }
  return byName;
}
