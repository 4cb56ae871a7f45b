import canonicalize from 'canonicalize';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { digest, sha256 } from '../../../src/api/digest.ts';

test('a digest is of the text that RFC 8785 prescribes', async () => {
  const awkward: unknown = JSON.parse('{"10": 1, "9": -0, "__proto__": 1e21, "toJSON": "\\u2028", "": []}');
  await fc.assert(
    fc.property(fc.jsonValue({ stringUnit: 'binary' }) as fc.Arbitrary<unknown>, (value) => {
      expect(digest(value)).toBe(`sha256:${sha256(canonicalize(value) ?? '')}`);
    }),
    { seed: 1, examples: [[awkward], [{ absent: undefined, list: [undefined] }], [undefined]] },
  );
});

test('a number that JSON cannot carry has no digest', () => {
  expect(() => digest({ limit: Infinity })).toThrow();
});
