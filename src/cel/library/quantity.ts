import { parseQuantity } from '../../api/quantity.ts';
import { charge } from '../budget.ts';
import { fail } from '../errors.ts';
import { int, Measure } from '../values.ts';
import { forEach, type Table } from './table.ts';

const ONE = 1_000_000_000n;

export class Quantity extends Measure {
  readonly kind = 'Quantity';
  /** Kubernetes goes by how a quantity was written: `1.5k` is an integer, and `1000m`, `1.0` and `1.5Gi` are not. */
  readonly integer: boolean;

  constructor(nanos: bigint, integer: boolean) {
    super(nanos);
    this.integer = integer && BigInt.asIntN(64, nanos / ONE) === nanos / ONE;
  }
}

function writtenAsInteger(text: string): boolean {
  const [, whole = '', fraction = '', suffix = ''] = /^[+-]?0*(\d*)\.?(\d*)(.*)$/.exec(text) ?? [];
  const digits = Math.max(whole.length, 1) + fraction.length;
  const power = 'kMGTPE'.indexOf(suffix.charAt(0).replace('K', 'k')) + 1;
  if (suffix.endsWith('i')) return fraction === '' && digits + 3 * power < 15;
  const exponent = suffix.length > 1 ? Number(suffix.slice(1)) : suffix === '' ? 0 : 3 * power || -1;
  return digits <= 18 && exponent >= fraction.length;
}

function parse(text: string): bigint | undefined {
  charge(40);
  return parseQuantity(text);
}

function add(a: Quantity, operand: Quantity | bigint, sign: bigint): Quantity {
  charge(6);
  const b = typeof operand === 'bigint' ? new Quantity(operand * ONE, true) : operand;
  return new Quantity(
    a.nanos + sign * b.nanos,
    b.nanos === 0n ? a.integer : b.integer && (a.integer || a.nanos === 0n),
  );
}

const signOf = (value: bigint) => (value < 0 ? -1n : value > 0 ? 1n : 0n);

export const quantity = (): Table => ({
  'quantity(string): Quantity': (text: string) =>
    new Quantity(
      parse(text) ?? fail(`'${text}' is not a quantity, such as '500m' or '2Gi'`),
      writtenAsInteger(text),
    ),
  'isQuantity(string): bool': (text: string) => parse(text) !== undefined,
  'sign(Quantity): int': ({ nanos }: Quantity) => signOf(nanos),
  'Quantity.isGreaterThan(Quantity): bool': (a: Quantity, b: Quantity) => a.nanos > b.nanos,
  'Quantity.isLessThan(Quantity): bool': (a: Quantity, b: Quantity) => a.nanos < b.nanos,
  'Quantity.compareTo(Quantity): int': (a: Quantity, b: Quantity) => signOf(a.nanos - b.nanos),
  'Quantity.isInteger(): bool': ({ integer }: Quantity) => integer,
  'Quantity.asInteger(): int': ({ nanos, integer }: Quantity) =>
    integer ? int(nanos / ONE) : fail('the quantity is not an integer'),
  'Quantity.asApproximateFloat(): double': ({ nanos }: Quantity) => {
    charge(15);
    return Number(`${nanos}e-9`);
  },
  ...forEach(['Quantity', 'int'], (type) => ({
    [`Quantity.add(${type}): Quantity`]: (a: Quantity, b: Quantity | bigint) => add(a, b, 1n),
    [`Quantity.sub(${type}): Quantity`]: (a: Quantity, b: Quantity | bigint) => add(a, b, -1n),
  })),
});
