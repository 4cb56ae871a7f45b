import { Optional } from '@marcbachmann/cel-js';
import { UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import { charge } from './budget.ts';
import { fail } from './errors.ts';

/** An `int` is a bigint and a `double` a number. Maps are `Map`s, so that no key can reach JavaScript. */
export type Value =
  | null
  | boolean
  | bigint
  | number
  | string
  | Uint8Array
  | UnsignedInt
  | Optional<Value>
  | Value[]
  | CelMap
  | Opaque
  | TypeValue;

export type MapKey = string | bigint | boolean;
export type CelMap = Map<MapKey, Value | Unread>;

/** What `type()` returns. */
export interface TypeValue {
  readonly name: string;
}

/** A value that only functions can look into. Two of one kind are equal when their `identity` is. */
export abstract class Opaque {
  abstract readonly kind: string;
  abstract readonly identity: bigint | string;
}

/** A timestamp, duration or quantity. `Date` would lose what lies below a millisecond. */
export abstract class Measure extends Opaque {
  readonly nanos: bigint;

  constructor(nanos: bigint) {
    super();
    this.nanos = nanos;
  }

  get identity(): bigint {
    return this.nanos;
  }
}

/** A value's type without its parameters: `list`, not `list<string>`. */
export function kindOf(value: Value): string {
  switch (typeof value) {
    case 'string':
      return 'string';
    case 'boolean':
      return 'bool';
    case 'bigint':
      return 'int';
    case 'number':
      return 'double';
  }
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'list';
  if (value instanceof Map) return 'map';
  if (value instanceof Opaque) return value.kind;
  if (value instanceof Optional) return 'optional';
  if (value instanceof UnsignedInt) return 'uint';
  return value instanceof Uint8Array ? 'bytes' : 'type';
}

export function int(value: bigint): bigint {
  return BigInt.asIntN(64, value) === value ? value : fail('integer overflow');
}

export function uint(value: bigint): UnsignedInt {
  return BigInt.asUintN(64, value) === value ? new UnsignedInt(value) : fail('unsigned integer overflow');
}

export function asOptional(value: Value): Optional<Value> {
  return value instanceof Optional ? value : fail(`expected an optional, but found ${kindOf(value)}`);
}

/** An object or array in a map, left as JSON until an expression reads it. */
class Unread {
  readonly json: object;

  constructor(json: object) {
    this.json = json;
  }
}

/** As in Kubernetes, a whole number that fits is an `int`. */
export function fromJson(json: unknown): Value {
  if (typeof json === 'number')
    return Number.isInteger(json) && Math.abs(json) < 2 ** 63 ? BigInt(json) : json;
  if (typeof json !== 'object' || json === null) return (json ?? null) as Value;
  if (Array.isArray(json)) return json.map(fromJson);
  const map: CelMap = new Map();
  for (const key of Object.keys(json)) {
    const field = (json as Record<string, unknown>)[key];
    if (field !== undefined)
      map.set(key, typeof field === 'object' && field ? new Unread(field) : fromJson(field));
  }
  return map;
}

/** Numbers of any type name the same key or position if they are equal. */
export function asKey(value: Value): MapKey | undefined {
  if (typeof value === 'string' || typeof value === 'bigint' || typeof value === 'boolean') return value;
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : undefined;
  return value instanceof UnsignedInt ? value.value : undefined;
}

/** The only way to read from a map. */
export function lookUp(map: CelMap, key: MapKey): Value | undefined {
  const entry = map.get(key);
  if (!(entry instanceof Unread)) return entry;
  const value = fromJson(entry.json);
  map.set(key, value);
  return value;
}

/** What a comprehension ranges over. */
export function rangeOf(value: Value): Value[] {
  if (Array.isArray(value)) return value;
  if (!(value instanceof Map)) fail(`cannot range over a value of type ${kindOf(value)}`);
  charge(value.size >> 1);
  return [...value.keys()];
}

/** Pays for one pass over a string or bytes. */
export function chargeText(length: number): void {
  if (length >= 16) charge(Math.floor(length / 16));
}

/** Whether text has characters that JavaScript counts twice and CEL once. */
export function hasSurrogates(text: string): boolean {
  return /[\ud800-\udfff]/.test(text);
}
