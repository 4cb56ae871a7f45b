import { isDeepStrictEqual } from 'node:util';
import type { UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import { expect, test } from 'vitest';
import { kindOf, type TypeValue, type Value } from '../../../src/cel/values.ts';
import { outcomeOf } from '../../support/cel.ts';
import { CONFORMANCE, expectedValue, REFUSED_BY_REMIT_ALONE } from '../../support/cel-conformance.ts';

function plain(value: Value): unknown {
  if (Array.isArray(value)) return value.map(plain);
  if (value instanceof Map) return new Map([...value].map(([key, entry]) => [key, plain(entry as Value)]));
  if (value instanceof Uint8Array) return { bytes: Buffer.from(value).toString('base64') };
  if (kindOf(value) === 'uint') return { uint: (value as UnsignedInt).value };
  return kindOf(value) === 'type' ? { type: (value as TypeValue).name } : value;
}

const results = CONFORMANCE.map((found) => ({ ...found, outcome: outcomeOf(found.expression) }));

test('every case of the specification has its value or is refused, unless Kubernetes differs from it too', () => {
  const wrong = results.filter(({ expected, outcome }) =>
    'value' in outcome
      ? !expected || !isDeepStrictEqual(plain(outcome.value as Value), expectedValue(expected))
      : expected && 'failed' in outcome,
  );
  expect(results).toHaveLength(915);
  // Selecting from a null or a number finds nothing, rather than fail. The cluster test has Kubernetes confirm it.
  expect(wrong.map(({ name }) => name)).toEqual([
    'optionals/optionals/map_null_entry_no_such_key',
    'optionals/optionals/map_present_key_invalid_field',
  ]);
});

test('only a few known constructs are refused', () => {
  const counts: Record<string, number> = {};
  for (const { expression, expected, outcome } of results) {
    if (!expected || !('refused' in outcome)) continue;
    const [alone] = Object.entries(REFUSED_BY_REMIT_ALONE).find(([, kind]) => kind.test(expression)) ?? [];
    const mixed = /like the elements before|no such overload: list/.test(outcome.refused);
    const reason =
      alone ?? (mixed ? 'mixed types' : expression.includes('.`') ? 'quoted fields' : expression);
    counts[reason] = (counts[reason] ?? 0) + 1;
  }
  expect(counts).toEqual({
    // Kubernetes refuses these two as well.
    'mixed types': 42,
    'quoted fields': 6,
    'format()': 68,
    'raw bytes literals': 8,
    'uint map keys': 3,
  });
});
