import { Optional } from '@marcbachmann/cel-js';
import { UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import { charge } from '../budget.ts';
import { compare, equals } from '../compare.ts';
import { fail } from '../errors.ts';
import { asOptional, type CelMap, int, kindOf, uint, type Value } from '../values.ts';
import { forEach, type Table } from './table.ts';
import { Duration, EARLIEST, Timestamp } from './time.ts';

function holds(list: Value[], value: Value): boolean {
  charge(1);
  return list.some((element) => equals(element, value));
}

function holdsAll(list: Value[], values: Value[]): boolean {
  return values.every((value) => holds(list, value));
}

/** Pays for one pass over a list. */
function each<T>(list: T[]): T[] {
  charge(2 + list.length);
  return list;
}

function sum<T extends Value>(zero: T, add: (a: T, b: T) => T) {
  return (list: Value[]): T =>
    each(list).reduce<T>((total, element) => {
      charge(2);
      return kindOf(element) === kindOf(zero)
        ? add(total, element as T)
        : fail('sum() takes numbers of one type');
    }, zero);
}

function extreme(side: number) {
  return (list: Value[]): Value =>
    list.length === 0
      ? fail('an empty list has no min() or max()')
      : list.reduce((a, b) => (compare(b, a) === side ? b : a));
}

function isZero(value: Value): boolean {
  if (Array.isArray(value) || value instanceof Uint8Array) return value.length === 0;
  if (value instanceof Map) return value.size === 0;
  if (value instanceof Timestamp) return value.nanos === EARLIEST;
  if (value instanceof Duration) return value.nanos === 0n;
  return value instanceof UnsignedInt ? value.value === 0n : !value && !Number.isNaN(value);
}

function unwrap(list: Value[]): Value[] {
  return each(list)
    .map(asOptional)
    .filter((optional) => optional.hasValue())
    .map((optional) => optional.value());
}

const length = (list: Value[] | Uint8Array) => BigInt(list.length);

export const collections = (): Table => ({
  ...forEach(['list<A>', 'bytes'], (type) => ({
    [`size(${type}): int`]: length,
    [`${type}.size(): int`]: length,
  })),
  'size(map<A, B>): int': (map: CelMap) => BigInt(map.size),
  'map<A, B>.size(): int': (map: CelMap) => BigInt(map.size),

  'list<int>.sum(): int': sum<bigint>(0n, (a, b) => int(a + b)),
  'list<uint>.sum(): uint': sum(uint(0n), (a, b) => uint(a.value + b.value)),
  'list<double>.sum(): double': sum<number>(0, (a, b) => a + b),
  'list<duration>.sum(): duration': sum(new Duration(0n), (a, b) => new Duration(a.nanos + b.nanos)),
  ...forEach(['int', 'uint', 'double', 'bool', 'string', 'bytes', 'timestamp', 'duration'], (type) => ({
    [`list<${type}>.min(): ${type}`]: extreme(-1),
    [`list<${type}>.max(): ${type}`]: extreme(1),
    [`list<${type}>.isSorted(): bool`]: (list: Value[]) =>
      list.every((element, i) => i === 0 || compare(list[i - 1] as Value, element) <= 0),
  })),
  'list<A>.indexOf(A): int': (list: Value[], value: Value) => BigInt(list.findIndex((e) => equals(e, value))),
  'list<A>.lastIndexOf(A): int': (list: Value[], value: Value) =>
    BigInt(list.findLastIndex((e) => equals(e, value))),

  'sets.contains(list<A>, list<A>): bool': holdsAll,
  'sets.equivalent(list<A>, list<A>): bool': (a: Value[], b: Value[]) => holdsAll(a, b) && holdsAll(b, a),
  'sets.intersects(list<A>, list<A>): bool': (a: Value[], b: Value[]) => a.some((value) => holds(b, value)),

  // cel-js supplies or() and orValue(), which evaluate their argument only when it is needed.
  'optional.of(A): optional<A>': (value: Value) => Optional.of(value),
  'optional.ofNonZeroValue(A): optional<A>': (value: Value) =>
    isZero(value) ? Optional.none() : Optional.of(value),
  'optional.none(): optional<A>': () => Optional.none(),
  'optional<A>.hasValue(): bool': (optional: Optional) => optional.hasValue(),
  'optional<A>.value(): A': (optional: Optional<Value>) =>
    optional.hasValue() ? optional.value() : fail('the optional has no value'),
  'list<A>.first(): optional<A>': (list: Value[]) => Optional.of(list[0] as Value),
  'list<A>.last(): optional<A>': (list: Value[]) => Optional.of(list.at(-1) as Value),
  'optional.unwrap(list<optional<A>>): list<A>': unwrap,
  'list<optional<A>>.unwrapOpt(): list<A>': unwrap,
});
