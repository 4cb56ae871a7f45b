import { Optional } from '@marcbachmann/cel-js';
import { UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import { charge } from './budget.ts';
import { fail } from './errors.ts';
import { type CelMap, type Measure, type Opaque, type TypeValue, type Value } from './values.ts';
import { chargeText, hasSurrogates, kindOf, lookUp } from './values.ts';

function numeric(value: Value): bigint | number | undefined {
  if (typeof value === 'bigint' || typeof value === 'number') return value;
  return value instanceof UnsignedInt ? value.value : undefined;
}

function sign<T>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : a === b ? 0 : NaN;
}

/** Beside a double, an integer is rounded to one. */
function compareNumbers(a: bigint | number, b: bigint | number): number {
  return typeof a === typeof b ? sign(a, b) : sign(Number(a), Number(b));
}

export function equals(a: Value, b: Value): boolean {
  charge(1);
  if (typeof a === 'string') {
    if (typeof b === 'string' && a.length === b.length) chargeText(a.length);
    return a === b;
  }
  if (typeof a === 'boolean' || a === null) return a === b;
  const x = numeric(a);
  if (x !== undefined) {
    const y = numeric(b);
    return y !== undefined && compareNumbers(x, y) === 0;
  }
  return kindOf(a) === kindOf(b) && objectsEqual(a, b);
}

function objectsEqual(a: Value, b: Value): boolean {
  charge(1);
  if (Array.isArray(a)) {
    const other = b as Value[];
    return a.length === other.length && a.every((element, i) => equals(element, other[i] as Value));
  }
  if (a instanceof Map) return mapsEqual(a, b as CelMap);
  if (a instanceof Optional) {
    const other = b as Optional<Value>;
    return a.hasValue() && other.hasValue() ? equals(a.value(), other.value()) : a === other;
  }
  if (a instanceof Uint8Array) return compare(a, b) === 0;
  if (kindOf(a) === 'type') return (a as TypeValue).name === (b as TypeValue).name;
  return equals((a as Opaque).identity, (b as Opaque).identity);
}

function mapsEqual(a: CelMap, b: CelMap): boolean {
  if (a.size !== b.size) return false;
  for (const key of a.keys()) {
    charge(2);
    const other = lookUp(b, key);
    if (other === undefined || !equals(lookUp(a, key) as Value, other)) return false;
  }
  return true;
}

/** -1, 0 or 1. Strings go by code point, where JavaScript's order is by UTF-16 unit. */
export function compare(a: Value, b: Value): number {
  charge(2);
  const x = numeric(a);
  const y = numeric(b);
  if (x !== undefined && y !== undefined) {
    const order = compareNumbers(x, y);
    return Number.isNaN(order) ? fail('NaN cannot be ordered') : order;
  }
  if (typeof a === 'string' && typeof b === 'string') {
    chargeText(16 + a.length + b.length);
    if (!hasSurrogates(a) && !hasSurrogates(b)) return sign(a, b);
    charge(10 + ((a.length + b.length) >> 3));
    return Buffer.compare(Buffer.from(a), Buffer.from(b));
  }
  const kind = kindOf(a);
  switch (kind === kindOf(b) && kind) {
    case 'bool':
      return sign(a, b);
    case 'bytes':
      chargeText((a as Uint8Array).length);
      return Buffer.compare(a as Uint8Array, b as Uint8Array);
    case 'timestamp':
    case 'duration':
      return sign((a as Measure).nanos, (b as Measure).nanos);
    default:
      return fail(`cannot order ${kind} and ${kindOf(b)}`);
  }
}
