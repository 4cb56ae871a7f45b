import { describe, expect, test } from 'vitest';
import { bind } from '../../../src/cel/bindings.ts';
import { Budget, EXPRESSION_STEPS } from '../../../src/cel/budget.ts';
import { compile } from '../../../src/cel/compile.ts';
import { evaluate, facts, outcomeOf } from '../../support/cel.ts';

const NONE = { variables: {} };
const numbers = (count: number) => Array.from({ length: count }, (_, i) => i);
const table = () => Object.fromEntries(numbers(10_000).map((i) => [`key${i}`, i]));
const session = {
  state: {
    few: numbers(50),
    many: numbers(100_000),
    names: numbers(1000).map(String),
    map: table(),
    copy: table(),
    text: 'a'.repeat(20_000),
    emoji: '😀'.repeat(5000),
    digits: '1'.repeat(100_000),
  },
};
const expand = (source: string) => source.replaceAll('$', 'session.state.');

describe('a runaway expression is stopped', () => {
  test.each([
    '$few.all(a, $few.all(b, $few.all(c, true)))',
    '$few.all(a, x, $few.all(b, y, $few.all(c, z, true)))',
    '$many.exists(a, a / 0 == 1)',
    '$many.map(a, a).size() > 0',
    '$many.sum() > 0',
    '-1 in $many',
    '$few.all(a, $map.exists(k, true))',
    '$few.all(a, $map == $copy)',
    '$few.all(a, size($many + $many) > 0)',
    `['a']${'.map(s, s + s + s + s)'.repeat(15)}.size() > 0`,
    `[[1]]${'.map(l, l + l + l + l)'.repeat(15)}.size() > 0`,
    `[1]${'.map(l, [l, l, l, l])'.repeat(15)}.all(l, l == l)`,
    "sets.intersects($names, $names.map(n, n + '.'))",
    "$text.contains($text + 'b')",
    "$text.lastIndexOf('aaaaaaaaaaaaaaaaaaaab') > 0",
    "$text.replace('a', $text) == ''",
    "$names.join($text) == ''",
    "$few.all(a, $text.split('').size() > 0)",
    '$few.all(a, $emoji.size() > 0)',
    "$text.matches('(a*){50}b')",
    "$text.findAll('').size() > 0",
    "duration($digits) > duration('1s')",
    'isURL($digits)',
    "$names.all(a, now.getHours('Europe/Paris') > 0)",
  ])('%s', (source) => {
    // Running out of steps is the one error that || does not absorb.
    expect(outcomeOf(`(${expand(source)}) || true`, { session })).toEqual({
      failed: `too costly: an expression may take ${EXPRESSION_STEPS} steps`,
    });
  });
});

test.each([
  "$few.all(n, string(n).matches('^[0-9]{1,63}\\\\z'))",
  "$names.all(n, !n.startsWith('admin'))",
  "!$text.contains('password') && !$text.matches('ghp_[A-Za-z0-9]{36}')",
  "!'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!'.matches('^(a+)+\\\\z')",
  "size($many) == 100000 && 'key9999' in $map",
])('ordinary work on large input fits: %s', (source) => {
  expect(evaluate(expand(source), { session })).toBe(true);
});

describe('a budget', () => {
  const bindings = bind(facts({ session }));
  const cheap = compile(expand('$few.all(a, a >= 0)'), NONE);
  const runaway = compile(expand('$many.all(a, true)'), NONE);

  test('is charged the same each time, until it refuses', () => {
    const measured = new Budget(EXPRESSION_STEPS);
    cheap.evaluate(bindings, measured);
    const budget = new Budget(2 * (EXPRESSION_STEPS - measured.remaining));
    expect([cheap.evaluate(bindings, budget), cheap.evaluate(bindings, budget), budget.remaining]).toEqual([
      true,
      true,
      0,
    ]);
    expect(() => compile('true', NONE).evaluate(bindings, budget)).toThrow('shares with other expressions');
    expect(budget.remaining).toBe(0);
  });

  test("loses little more than one expression's steps to a runaway", () => {
    const budget = new Budget(3 * EXPRESSION_STEPS);
    expect(() => runaway.evaluate(bindings, budget)).toThrow('too costly');
    expect(budget.remaining / EXPRESSION_STEPS).toBeCloseTo(2, 1);
    expect(cheap.evaluate(bindings, budget)).toBe(true);
  });

  test('pays for the variables that an expression reads', () => {
    const budget = new Budget(2000);
    const withVariables = bindings.withVariables(() => cheap.evaluate(bindings, budget));
    const program = compile(expand('$few.all(a, variables.v) || true'), { variables: { v: 'bool' } });
    expect(() => program.evaluate(withVariables, budget)).toThrow('shares with other expressions');
  });
});

test.each([
  ['long', `'${'a'.repeat(5000)}'`, 'longer than 4096 characters'],
  ['wide', numbers(300).join('+'), 'more than 500 operators and operands'],
  ['negated too often', `${'!'.repeat(4000)}true`, 'more than 500 operators and operands'],
  ['deep', `${'('.repeat(65)}1${')'.repeat(65)}`, 'nests more than 64 deep'],
  ['repetitive in a regex', "''.matches('(abcdefghij){1000}')", 'too large'],
  [
    'full of regexes',
    numbers(20)
      .map(() => "''.matches('a{100}')")
      .join('||'),
    'too large',
  ],
  ['slow to fold', "''.matches(r'(?i)[B-\\x{1e000}]')", 'ignores case'],
])('an expression is refused if it is %s', (_, source, message) => {
  expect(outcomeOf(source)).toEqual({ refused: expect.stringContaining(message) });
});

test('a nest of maps does not make a type of exponential size', () => {
  const { type } = compile(`[1]${'.map(a, {"k": [a]})'.repeat(25)}`, NONE);
  expect(type.length).toBeLessThan(40);
});

test('the compile cache keeps recent programs, and drops the oldest when it is full', () => {
  const first = compile('1 + 1', NONE);
  expect(compile('1 + 1', NONE)).toBe(first);
  for (const i of numbers(60)) compile(`${'1 + '.repeat(240)}${i}`, NONE);
  expect(compile('1 + 1', NONE)).not.toBe(first);
});
