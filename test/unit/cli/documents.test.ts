import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { parseDocuments, readDocuments } from '../../../src/cli/documents.ts';
import { folderOf } from '../../support/remit.ts';

const valueOf = (scalar: string) => parseDocuments(`value: ${scalar}`, 'a.yaml')[0]?.value.value;

test.each(['.', 'e2', 'E5', '-.', '0x_', '12e34567', `0x${'1234567890abcdef'.repeat(2)}`, '1.2.3', '1:30'])(
  '%s is text, as it is to kubectl',
  (text) => expect(valueOf(text)).toBe(text),
);

test.each(
  Object.entries({ '010': 8, '08': 8, '0x1f': 31, '-0b11': -3, '1_000': 1000, '1e3': 1000, '.5': 0.5 }),
)('%s is the number %d', (text, number) => expect(valueOf(text)).toBe(number));

test('JSON objects may follow each other', () => {
  const documents = parseDocuments('{"kind": "A"}\n\n{\n  "kind": "B"\n}\n', 'a.json');
  expect(documents.map(({ value }) => value.kind)).toEqual(['A', 'B']);
  expect(documents[1]?.locate(['kind'])).toMatchObject({ line: 4, column: 3, source: '  "kind": "B"' });
});

test('a List with misspelt items is an error', () => {
  expect(() => parseDocuments('kind: List\nItems: []', 'a.yaml')).toThrow(/^a.yaml:1:1: items: /);
});

test('a linked folder is read, once if it leads in a circle', async () => {
  const folder = folderOf({ 'set/a.yaml': 'kind: A', 'elsewhere/b.yaml': 'kind: B', 'set/notes.txt': '' });
  symlinkSync('../elsewhere', join(folder, 'set/linked'));
  symlinkSync('.', join(folder, 'set/self'));
  const documents = await readDocuments([join(folder, 'set')]);
  expect(documents.map(({ file }) => relative(folder, file))).toEqual(['set/a.yaml', 'set/linked/b.yaml']);
});
