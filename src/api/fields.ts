import { z } from 'zod';
import { parseQuantity } from './quantity.ts';
import { didYouMean } from './suggest.ts';
import { shorten } from './text.ts';

/** An object in which an unknown key is an error that suggests the nearest known one. */
export function object<Shape extends z.ZodRawShape>(shape: Shape) {
  const unknown = (key: string) =>
    `unknown field "${shorten(key, 64)}"${didYouMean(key, Object.keys(shape))}`;
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 5).map(unknown).join('; ') : undefined,
  });
}

/** A field that may be left out. Its description says what leaving it out means. */
export const optional = <Schema extends z.ZodType>(schema: Schema, description: string) =>
  schema.optional().describe(description);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** A JSON object that is stored whole, without a schema for its fields. */
export const opaque = <T = Record<string, unknown>>() =>
  z.custom<T>(isRecord, 'must be an object').meta({ type: 'object' });

export const text = (max: number) => z.string().min(1).max(max);

export const list = <Item extends z.ZodType>(item: Item, max: number) => z.array(item).max(max);

export const integer = (min: number, max = 2 ** 31 - 1) => z.int().min(min).max(max);

export const dnsLabel = text(63).regex(
  /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/,
  'must be lower-case letters, digits and "-", and start and end with a letter or digit',
);

export const objectName = text(253).regex(
  /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
  'must be a Kubernetes name: lower-case letters, digits, "-" and "."',
);

export const labelValue = text(63).regex(
  /^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$/,
  'must be letters, digits, "-", "_" and ".", and start and end with a letter or digit',
);

/** No spaces, since capabilities travel in OAuth's space-separated `scope`; no `*`, since only policies hold patterns. */
export const literal = (max: number) =>
  text(max).regex(/^[!#-)+-[\]-~]+$/, 'must be printable ASCII without spaces, quotes, backslashes or "*"');

export const dataKey = text(253).regex(/^[-._a-zA-Z0-9]+$/, 'must be letters, digits, "-", "_" and "."');

const NOT_A_QUANTITY =
  'must be a quantity above zero, such as 2, "500m" or "4Gi", and in quotes if it is a fraction';

export const quantity = z
  .union([z.string(), z.int(NOT_A_QUANTITY)], NOT_A_QUANTITY)
  .refine((value) => (parseQuantity(String(value)) ?? 0n) > 0n, NOT_A_QUANTITY);
