import { readFileSync } from 'node:fs';
import { Environment } from '@marcbachmann/cel-js';
import { expect, test, vi } from 'vitest';
import { Budget, metered } from '../../../src/cel/budget.ts';
import { type Checker, convertRange, define, restrain, typeValue } from '../../../src/cel/internals.ts';
import { compileRegex } from '../../../src/cel/library/regex.ts';

function restrained(): Environment {
  const environment = new Environment({ enableOptionalTypes: true });
  restrain(environment, new Set(['all', 'map', 'orValue']));
  return environment;
}

function stepsOf(work: () => unknown): number {
  const budget = new Budget(10_000);
  metered(budget, work);
  return 10_000 - budget.remaining;
}

test.each(['@marcbachmann/cel-js', 're2js'])(
  '%s, whose internals are used, is pinned to one version',
  (name) => {
    const read = (path: string): unknown => JSON.parse(readFileSync(path, 'utf8'));
    const { version } = read(`node_modules/${name}/package.json`) as { version: string };
    expect(read('package.json')).toMatchObject({ dependencies: { [name]: version } });
  },
);

test.each([
  ['an operand of &&', (sum: string) => `${sum} > 0 && true`],
  ['a branch', (sum: string) => `true ? ${sum} : 0`],
  ['the predicate of all', (sum: string) => `[1].all(x, ${sum} > 0)`],
  ['the transform of map', (sum: string) => `[1].map(x, ${sum})`],
  ['the fallback of orValue', (sum: string) => `optional.none().orValue(${sum})`],
])('each node is paid for in %s', (_, around) => {
  const environment = restrained();
  const steps = (sum: string) => stepsOf(() => environment.evaluate(around(sum)));
  expect(steps('1 + 1 + 1') - steps('1')).toBe(4);
});

test('an absorbed error is paid for', () => {
  expect(stepsOf(() => restrained().evaluate('1 / 0 == 1 || true'))).toBeGreaterThan(100);
});

test('a node takes the type and the value that it is given', () => {
  const parsed = new Environment().parse('unknown');
  define(parsed.ast, (checker) => ({ type: checker.getType('int'), evaluate: () => 7n }));
  expect([parsed.check().type, parsed()]).toEqual(['int', 7n]);
});

test("a comprehension's range can be replaced", () => {
  const parsed = new Environment().parse('[1].map(x, x)');
  expect(convertRange(parsed.ast, () => [2n, 3n])).toBe(true);
  expect(parsed()).toEqual([2n, 3n]);
});

test('names of functions and types of values do not reach the caches of cel-js', () => {
  const environment = restrained().registerVariable('nested', 'dyn');
  const probe = environment.parse('0');
  let registry!: Checker['registry'] & Record<'functionCandidates' | 'getListType', () => unknown>;
  define(probe.ast, (checker) => {
    registry = checker.registry as typeof registry;
    return { type: checker.getType('int'), evaluate: () => 0n };
  });
  probe.check();
  const caches = [vi.spyOn(registry, 'functionCandidates'), vi.spyOn(registry, 'getListType')];
  environment.parse('unheardOf(1)');
  expect(() => stepsOf(() => environment.evaluate('nested && true', { nested: [[[1n]]] }))).toThrow('bool');
  for (const cache of caches) expect(cache).not.toHaveBeenCalled();
});

test('our type values are of the class of its own', () => {
  expect(typeValue('IP')).toBeInstanceOf((new Environment().evaluate('int') as object).constructor);
});

test.each([
  ['an anchored pattern', '^[ab]+$', 1000],
  ['a choice of literals', 'one|two|three', 1000],
  ['text too long to backtrack over', '[ab]c{600}', 1000],
])('re2js pays for each character with %s', (_, pattern, length) => {
  const regex = metered(new Budget(20_000), () => compileRegex(pattern));
  expect(stepsOf(() => regex.matcher('a'.repeat(length)).find())).toBeGreaterThanOrEqual(length);
});
