import type { UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import { charge } from '../budget.ts';
import { fail } from '../errors.ts';
import { typeValue } from '../internals.ts';
import { int, kindOf, uint, type Value } from '../values.ts';
import { forEach, type Table } from './table.ts';

const UTF8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

function cannot(text: string, type: string): never {
  fail(`cannot convert '${text}' to ${type}`);
}

function parseInteger(text: string, syntax: RegExp, type: string): bigint {
  charge(4);
  // Parsing a bigint takes quadratic time.
  return text.length <= 64 && syntax.test(text) ? BigInt(text) : cannot(text, type);
}

function parseDouble(text: string): number {
  charge(10 + text.length);
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  if (/^nan$/i.test(text)) return NaN;
  const plain = text.replace(/(?<=\d)_(?=\d)/g, '');
  const value = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(plain) ? Number(plain) : NaN;
  return Number.isFinite(value) ? value : cannot(text, 'double');
}

/** Go's `%g`. */
function formatDouble(value: number): string {
  charge(15);
  if (value === 0) return Object.is(value, -0) ? '-0' : '0';
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'NaN' : value > 0 ? '+Inf' : '-Inf';
  const size = Math.abs(value);
  return size >= 1e-4 && size < 1e6 ? String(value) : value.toExponential().replace(/(?<=e[+-])\d$/, '0$&');
}

function decode(bytes: Uint8Array): string {
  charge(10 + (bytes.length >> 3));
  try {
    return UTF8.decode(bytes);
  } catch {
    charge(200);
    return fail('cannot convert bytes to string: they are not UTF-8');
  }
}

export const conversions = (): Table => ({
  'dyn(A): dyn': (value: Value) => value,
  'type(A): type': (value: Value) => typeValue(kindOf(value)),
  ...forEach(['bool', 'int', 'uint', 'double', 'string', 'bytes', 'timestamp', 'duration'], (type) => ({
    [`${type}(${type}): ${type}`]: (value: Value) => value,
  })),

  'bool(string): bool': (text: string) =>
    /^(1|t|T|true|True|TRUE)$/.test(text) ||
    !(/^(0|f|F|false|False|FALSE)$/.test(text) || cannot(text, 'bool')),

  'int(uint): int': ({ value }: UnsignedInt) => int(value),
  'int(double): int': (value: number) =>
    Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : fail('integer overflow'),
  'int(string): int': (text: string) => int(parseInteger(text, /^[+-]?\d+$/, 'int')),

  'uint(int): uint': uint,
  'uint(double): uint': (value: number) =>
    value >= 0 && value < 2 ** 64 ? uint(BigInt(Math.trunc(value))) : fail('unsigned integer overflow'),
  'uint(string): uint': (text: string) => uint(parseInteger(text, /^\d+$/, 'uint')),

  'double(int): double': (value: bigint) => Number(value),
  'double(uint): double': ({ value }: UnsignedInt) => Number(value),
  'double(string): double': parseDouble,

  'string(bool): string': (value: boolean) => String(value),
  'string(int): string': (value: bigint) => String(value),
  'string(uint): string': ({ value }: UnsignedInt) => String(value),
  'string(double): string': formatDouble,
  'string(bytes): string': decode,

  'bytes(string): bytes': (text: string) => {
    charge(5 + (text.length >> 3));
    return Buffer.from(text);
  },
});
