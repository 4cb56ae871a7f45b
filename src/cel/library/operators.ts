import type { UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import { charge } from '../budget.ts';
import { compare, equals } from '../compare.ts';
import { fail } from '../errors.ts';
import { asKey, type CelMap, int, uint, type Value } from '../values.ts';
import { forEach, type Table } from './table.ts';

const NUMBERS = ['int', 'uint', 'double'];

const ORDERED = [
  ...NUMBERS.flatMap((left) => NUMBERS.map((right) => `${left}, ${right}`)),
  ...['string', 'bool', 'bytes', 'timestamp', 'duration'].map((type) => `${type}, ${type}`),
];

const INTEGER_ARITHMETIC: Record<string, (a: bigint, b: bigint) => bigint> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => (b === 0n ? fail('division by zero') : a / b),
  '%': (a, b) => (b === 0n ? fail('modulus by zero') : b === -1n ? int(-a) * 0n : a % b),
};

export const operators = (): Table => ({
  '==(A, A): bool': equals,
  '!=(A, A): bool': (a: Value, b: Value) => !equals(a, b),
  ...forEach(ORDERED, (pair) => ({
    [`<(${pair}): bool`]: (a: Value, b: Value) => compare(a, b) < 0,
    [`<=(${pair}): bool`]: (a: Value, b: Value) => compare(a, b) <= 0,
    [`>(${pair}): bool`]: (a: Value, b: Value) => compare(a, b) > 0,
    [`>=(${pair}): bool`]: (a: Value, b: Value) => compare(a, b) >= 0,
  })),

  'in(A, list<A>): bool': (value: Value, list: Value[]) => list.some((element) => equals(value, element)),
  'in(A, map<A, B>): bool': (value: Value, map: CelMap) => {
    const key = asKey(value);
    return key !== undefined && map.has(key);
  },

  '!(bool): bool': (a: boolean) => !a,
  '-(int): int': (a: bigint) => int(-a),
  '-(double): double': (a: number) => -a,

  '+(string, string): string': (a: string, b: string) => a + b,
  '+(bytes, bytes): bytes': (a: Uint8Array, b: Uint8Array) => {
    charge(4);
    return Buffer.concat([a, b]);
  },
  '+(list<A>, list<A>): list<A>': (a: Value[], b: Value[]) => {
    charge(2 + ((a.length + b.length) >> 2));
    return a.concat(b);
  },
  '+(double, double): double': (a: number, b: number) => a + b,
  '-(double, double): double': (a: number, b: number) => a - b,
  '*(double, double): double': (a: number, b: number) => a * b,
  '/(double, double): double': (a: number, b: number) => a / b,
  ...forEach(Object.entries(INTEGER_ARITHMETIC), ([operator, apply]) => ({
    [`${operator}(int, int): int`]: (a: bigint, b: bigint) => int(apply(a, b)),
    [`${operator}(uint, uint): uint`]: (a: UnsignedInt, b: UnsignedInt) => uint(apply(a.value, b.value)),
  })),
});
