// What CEL costs: typical expressions, the costliest that the budget allows, and compiling the largest.
import assert from 'node:assert/strict';
import { bind } from '../src/cel/bindings.ts';
import { Budget, EXPRESSION_STEPS } from '../src/cel/budget.ts';
import { compile } from '../src/cel/compile.ts';
import { facts } from '../test/support/cel.ts';
import { amount, type Measure } from './harness/measure.ts';
import { interleave, range } from './harness/rounds.ts';

const state = { done: true, many: range(100_000) };
const bindings = bind(facts({ session: { state } })).withItem('alice.github');
const context = { variables: {}, item: true };

function evaluating(source: string) {
  const program = compile(source, context);
  return () => program.evaluate(bindings, new Budget(EXPRESSION_STEPS));
}

function holding(source: string) {
  const evaluate = evaluating(source);
  assert.equal(evaluate(), true);
  return evaluate;
}

function exhausting(source: string) {
  const evaluate = evaluating(source);
  return () => assert.throws(evaluate, /too costly/);
}

let serial = 0;
/** The comment keeps the cache out of it. */
const compiling = (source: string) => () => compile(`${source} // ${serial++}`, context);

const WORK: [what: string, calls: number, work: () => unknown][] = [
  ['A typical expression', 10_000, holding("item.startsWith(requester.name + '.')")],
  ['A regular expression', 10_000, holding("item.matches('^alice[.][a-z]+$')")],
  ['20,000 steps of arithmetic', 5, exhausting('session.state.many.all(n, n + 1 > 0)')],
  ['20,000 steps of ignored errors', 5, exhausting('session.state.many.exists(n, n / 0 == 1)')],
  ['Compiling a typical expression', 50, compiling("'reviewers' in requester.groups && image.tag != ''")],
  [
    'Compiling the largest',
    5,
    compiling(
      range(125)
        .map((n) => `1 < ${n}`)
        .join(' || '),
    ),
  ],
];

export const measure: Measure = async function* () {
  for (const [what, calls, work] of WORK) {
    const round = () => {
      const start = performance.now();
      for (let call = 0; call < calls; call++) work();
      return Promise.resolve({ each: ((performance.now() - start) * 1000) / calls });
    };
    yield amount(what, (await interleave({ rounds: 21, warmUp: 5 }, { round })).round.each, 'µs');
  }
};
