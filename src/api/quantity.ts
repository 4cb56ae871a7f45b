import { remember } from './remember.ts';

const QUANTITY = /^([+-]?)(\d{0,30})(?:\.(\d{0,30}))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const DECIMAL_EXPONENT: Record<string, number> = {
  n: -9,
  u: -6,
  m: -3,
  k: 3,
  M: 6,
  G: 9,
  T: 12,
  P: 15,
  E: 18,
};

/** A Kubernetes quantity in billionths, rounded away from zero as Kubernetes does; undefined if it is none. */
export const parseQuantity = remember((text): bigint | undefined => {
  const match = QUANTITY.exec(text);
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', binary, decimal = '', exponent = '0'] = match;
  if (whole + fraction === '') return undefined;

  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? 'KMGTPE'.indexOf(binary) + 1 : 0);
  const power = 9 - fraction.length + (DECIMAL_EXPONENT[decimal] ?? Number(exponent));
  const scale = 10n ** BigInt(Math.abs(power));
  const magnitude = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return sign === '-' ? -magnitude : magnitude;
});

/** Orders two valid quantities, or plain numbers. */
export function compareQuantities(a: string | number, b: string | number): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  return a === b ? 0 : Number((parseQuantity(String(a)) ?? 0n) - (parseQuantity(String(b)) ?? 0n));
}
