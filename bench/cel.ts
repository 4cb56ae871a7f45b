// What CEL costs: typical expressions, the costliest that the budget allows, and compiling the largest.
import { bind } from '../src/cel/bindings.ts';
import { Budget, EXPRESSION_STEPS } from '../src/cel/budget.ts';
import { compile } from '../src/cel/compile.ts';
import { facts } from '../test/support/cel.ts';

const numbers = (count: number) => Array.from({ length: count }, (_, i) => i);
const state = { research_done: true, many: numbers(100_000), text: 'a'.repeat(8000) };
const bindings = bind(facts({ session: { state } })).withItem('alice.github');
const context = { variables: {}, item: true };

/** The median of 21 rounds, in microseconds a call. */
function time(calls: number, work: () => unknown): number {
  const rounds = numbers(21).map(() => {
    const start = performance.now();
    for (let i = 0; i < calls; i++) work();
    return ((performance.now() - start) * 1000) / calls;
  });
  return Number((rounds.sort((a, b) => a - b)[10] ?? NaN).toPrecision(2));
}

function evaluation(calls: number, source: string) {
  const program = compile(source, context);
  const run = () => {
    const budget = new Budget(EXPRESSION_STEPS);
    try {
      program.evaluate(bindings, budget);
    } catch (error) {
      if (budget.remaining > 0) throw error;
    }
    return EXPRESSION_STEPS - budget.remaining;
  };
  return { work: source, steps: run(), µs: time(calls, run) };
}

let unique = 0;

function compilation(what: string, source: string) {
  // The comment keeps the cache out of it.
  return { work: `compile ${what}`, µs: time(5, () => compile(`${source} // ${unique++}`, context)) };
}

console.table([
  evaluation(10_000, "'reviewers' in requester.groups"),
  evaluation(10_000, "item.startsWith(requester.name + '.')"),
  evaluation(10_000, 'session.state.?research_done.orValue(false) == true'),
  evaluation(10_000, "now < timestamp('2027-02-01T00:00:00Z')"),
  evaluation(10_000, "image.repository.matches('^example/[a-z]+$')"),
  evaluation(5, 'session.state.many.all(n, n + 1 > 0)'),
  evaluation(5, 'session.state.many.exists(n, n / 0 == 1)'),
  evaluation(5, "session.state.text.matches('(a*){50}b')"),
  compilation('a typical expression', "'reviewers' in requester.groups && image.tag != ''"),
  compilation(
    '499 nodes',
    numbers(125)
      .map((n) => `1 < ${n}`)
      .join(' || '),
  ),
  compilation('a large regular expression', `''.matches('^${'(a?)'.repeat(480)}$')`),
]);
