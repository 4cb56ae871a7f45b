import { RE2JS, RE2JSException } from 're2js';
import { charge } from '../budget.ts';
import { fail } from '../errors.ts';
import type { Table } from './table.ts';

/** Compiling takes about this many steps for each instruction. */
const INSTRUCTION_STEPS = 10;

/**
 * An upper bound on a pattern's instructions, known before the cost of compiling it is paid. It needs no parser
 * because it takes a repeated group to hold everything before it.
 */
function instructions(pattern: string): number {
  let size = 0;
  let position = 0;
  for (const { 0: text, 1: least, 2: most, index } of pattern.matchAll(/\{(\d+)(?:,(\d*))?\}/g)) {
    const times = Math.max(1, Number(least), Number(most ?? 0));
    size += index - position;
    size = /[)E]/.test(pattern.charAt(index - 1)) ? (size + 1) * times : size + 2 * times;
    position = index + text.length;
  }
  return size + pattern.length - position;
}

/** Stands in for an instruction's prototype. Every engine reads `op` each time that it runs an instruction. */
function meteredInstruction(prototype: object): object {
  return Object.create(prototype, {
    op: {
      get(this: { paidOp: number }) {
        charge(1);
        return this.paidOp;
      },
    },
  }) as object;
}

let meteredPrototype: object | undefined;

/**
 * Makes a search pay for the instructions that it runs. Paying in advance for the worst case, every instruction at
 * every character, would put a few hundred characters of text out of reach. This uses internals of re2js.
 */
function meter(regex: RE2JS): RE2JS {
  // Both of these shortcuts would get past the meter.
  Object.assign(regex.re2(), { prefilter: null, onepass: null });
  const program = regex.re2().prog as { inst: { op: number }[] };
  program.inst = program.inst.map((instruction) => {
    const { op, ...rest } = instruction;
    meteredPrototype ??= meteredInstruction(Object.getPrototypeOf(instruction) as object);
    return Object.assign(Object.create(meteredPrototype) as { op: number }, rest, { paidOp: op });
  });
  return regex;
}

export function compileRegex(pattern: string): RE2JS {
  // re2js folds case one character at a time, and copies a class's ranges for each repeat of it.
  const foldsCase = /\(\?[a-zA-Z]*i/.test(pattern);
  if (foldsCase && /\\[pP]|-(\\x\{|\\?[\u0530-\uffff])/.test(pattern)) {
    fail('a regular expression that ignores case cannot have \\p classes or wide Unicode ranges');
  }
  const unicodeClasses = pattern.match(/\\[pP]/g)?.length ?? 0;
  const wideRanges = foldsCase ? (pattern.match(/-\\?[\u0080-\u052f]/g)?.length ?? 0) : 0;
  const size = instructions(pattern) * (unicodeClasses > 0 ? 5 : 1);
  charge(INSTRUCTION_STEPS * (20 + size + 100 * (unicodeClasses + wideRanges)));
  try {
    return meter(RE2JS.compile(pattern));
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    return fail(error.message.replace('error parsing regexp', 'invalid regular expression'));
  }
}

function findAll(text: string, regex: RE2JS, limit = -1n): string[] {
  // Unlike test(), a matcher builds no DFA, which could grow to 8 MB for each cached expression.
  const matcher = regex.matcher(text);
  const found: string[] = [];
  let end = -1;
  while (limit < 0 || found.length < limit) {
    charge(20 + (Math.min(text.length * regex.programSize(), 2 ** 18) >> 12));
    if (!matcher.find()) break;
    // Go passes over an empty match that touches the one before.
    if (matcher.end() > end) found.push(text.slice(matcher.start(), matcher.end()));
    end = matcher.end();
  }
  return found;
}

const matches = (text: string, regex: RE2JS) => findAll(text, regex, 1n).length > 0;

export const regex = (): Table => ({
  'matches(string, regex): bool': matches,
  'string.matches(regex): bool': matches,
  'string.find(regex): string': (text: string, regex: RE2JS) => findAll(text, regex, 1n)[0] ?? '',
  'string.findAll(regex): list<string>': findAll,
  'string.findAll(regex, int): list<string>': findAll,
});
