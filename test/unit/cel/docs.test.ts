import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { overloads } from '../../../src/cel/overloads.ts';
import { evaluate, facts, outcomeOf } from '../../support/cel.ts';

const page = readFileSync('docs/cel.md', 'utf8');

test('every example is true of the sample request', () => {
  const examples = [...page.matchAll(/```cel\n([^`]+)\n```/g)].flatMap(([, block = '']) => block.split('\n'));
  expect(examples.length).toBeGreaterThan(10);
  expect(examples.filter((example) => evaluate(example) !== true)).toEqual([]);
});

test('every function is listed', () => {
  const names = [...overloads().keys()]
    .map((name) => name.replace(/^\./, ''))
    .filter((name) => /^\w/.test(name));
  expect(names.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});

test('what is listed as refused is, and what is offered instead has a value', () => {
  const table = page.slice(page.indexOf('| Refused'), page.indexOf('`authorizer`'));
  const rows = [...table.matchAll(/^\| `(.+?)` +\| (?:`(.+?)`)?/gm)];
  expect(rows.length).toBeGreaterThan(10);
  for (const [, refused = '', instead] of rows) {
    expect(outcomeOf(refused), refused).toHaveProperty('refused');
    if (instead) expect(outcomeOf(instead), instead).toHaveProperty('value');
  }
});

test.each([
  ["contains('password')", 100_000],
  ["matches('ghp_[a-z]+')", 300_000],
  ["matches('(?i)secret')", 3000],
])('%s can search %i characters', (search, length) => {
  const object = { ...(facts().object as object), spec: { task: { prompt: 'word '.repeat(length / 5) } } };
  expect(evaluate(`object.spec.task.prompt.${search}`, { object })).toBe(false);
});
