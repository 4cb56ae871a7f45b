import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { bind } from '../../../src/cel/bindings.ts';
import { Budget, EXPRESSION_STEPS } from '../../../src/cel/budget.ts';
import { compile, type CompileContext, CompileError } from '../../../src/cel/compile.ts';
import { evaluate, facts, outcomeOf } from '../../support/cel.ts';

const NONE = { variables: {} };
const budget = () => new Budget(EXPRESSION_STEPS);

function refusal(source: string, context: CompileContext = NONE): CompileError {
  try {
    compile(source, context);
  } catch (error) {
    if (error instanceof CompileError) return error;
    throw error;
  }
  throw new Error(`${source} was accepted.`);
}

describe('a mistake is refused where it stands', () => {
  // The caret is no part of the expression: it marks where the error must point.
  test.each([
    ['object.spec.^agnet', 'object.spec has no field "agnet", did you mean "agent"?'],
    ['has(object.spec.agent.^imgae)', 'did you mean "image"?'],
    ['object.spec.?^agnet.hasValue()', 'did you mean "agent"?'],
    ["object.spec[^'agnet']", 'did you mean "agent"?'],
    ["object.spec.agent.envVars.all(e, e.^nmae != '')", 'did you mean "name"?'],
    ['namespaceObject.metadata.^lables', 'did you mean "labels"?'],
    ['parent != null && parent.^dept > 0', 'did you mean "depth"?'],
    ['has(session.^stat.done)', 'did you mean "state"?'],
    ['image.^constructor', 'image has no field "constructor"'],
    ['^requestr.name', 'unknown name "requestr", did you mean "requester"?'],
    ['requester.name.^length', 'a value of type string has no field "length"'],
    ["requester.name.^startWith('a')", 'did you mean "startsWith"?'],
    ['session.state.a.^startsWith(1)', 'no such overload: dyn.startsWith(int)'],
    ["object.spec.execution.timeoutSeconds ^== '60'", 'no such overload: int == string'],
    ['requester.groups.^all(true)', 'all() does not take these arguments'],
    ['^item', 'only in a where expression'],
    ['variables.^constructor', 'unknown variable "constructor"'],
    ["^variables['a']", 'variables.NAME'],
    ["has(^requester.extra['a'])", "write 'b' in a"],
    ["requester.name.matches(^'(')", 'invalid regular expression: missing closing )'],
    ['image.tag.matches(^requester.name)', 'must be a string literal'],
    ["now < timestamp(^'2027-02-30T00:00:00Z')", 'is not a timestamp'],
    ["duration(^'1d')", 'is not a duration'],
    ["now.getHours(^'Mars/Olympus')", 'is not a time zone'],
    ["quantity(^'1GB')", 'is not a quantity'],
    ["cidr(^'10.0.0.0')", 'is not a CIDR'],
    ["[1, ^'a']", 'expected int'],
    ["{'a': 1, ^'a': 2}", 'repeated'],
    ['[?^1]', 'only an optional'],
    ['size(1, ^?2)', 'unexpected "?"'],
    ['true == 1 ^< 2', 'add brackets'],
    ["true == (1) ^in [1] // ('", 'add brackets'],
    ["^r'\\' + '\\''", 'cannot end in a backslash'],
    ['1 +^', 'unexpected token'],
  ])('%s', (marked, message) => {
    const error = refusal(marked.replace('^', ''));
    expect(error.message).toContain(message);
    expect(error.offset).toBe(marked.indexOf('^'));
  });

  test('by line and column, from 1', () => {
    expect(refusal('true &&\n  image.tga')).toMatchObject({ line: 2, column: 9, offset: 16 });
  });
});

test('a condition that cannot be a bool is refused, and one that turns out not to be fails', () => {
  const context = { variables: {}, returns: 'bool' } as const;
  expect(refusal('requester.name', context).message).toBe('must be true or false, but is of type string');
  const program = compile('session.state.answer', context);
  expect(() => program.evaluate(bind(facts({ session: { state: { answer: 'yes' } } })), budget())).toThrow(
    'must be true or false, but is of type string',
  );
});

test('parent is null for a caller that is no agent', () => {
  const source = 'parent != null && parent.depth > 0';
  expect(evaluate(source)).toBe(false);
  expect(evaluate(source, { parent: { name: 'planner', depth: 1 } })).toBe(true);
  expect(evaluate('parent.?depth.orValue(0)')).toBe(0n);
  expect(outcomeOf('parent.depth')).toEqual({ failed: 'no such key: depth' });
});

test('a program lists the top-level names that it mentions', () => {
  const { reads } = compile("['now'].all(image, image == item) && has(session.state.now) && variables.a", {
    variables: { a: 'bool' },
    item: true,
  });
  expect(reads).toEqual(new Set(['item', 'session', 'variables']));
});

describe('variables', () => {
  test.each([
    ['object.spec.agent.envVars', "variables.v.exists(e, e.name == 'TOKEN')"],
    ['object.spec.?agent', "variables.v.image.containerImage.orValue('') != ''"],
    ['parent', 'variables.v == null'],
    ['[]', "size(variables.v + ['a']) == 1"],
    ['[[[[1]]]]', 'variables.v[0][0][0][0] == 1'],
    ["[quantity('1')]", "variables.v.all(q, q.isLessThan(quantity('2')))"],
  ])('carry the type and value of %s into later expressions', (source, use) => {
    const variable = compile(source, NONE);
    const shared = budget();
    const bindings = bind(facts());
    const program = compile(use, { variables: { v: variable.type } });
    expect(
      program.evaluate(
        bindings.withVariables(() => variable.evaluate(bindings, shared)),
        shared,
      ),
    ).toBe(true);
  });

  test('are checked by their type, also when the same text was compiled with another', () => {
    expect(compile('variables.v + 1', { variables: { v: 'int' } }).type).toBe('int');
    expect(refusal('variables.v + 1', { variables: { v: 'string' } }).message).toContain('string + int');
    const agent = compile('object.spec.agent', NONE).type;
    expect(refusal('variables.v.imgae', { variables: { v: agent } }).message).toContain(
      'did you mean "image"?',
    );
  });

  test('are read only when needed, and their errors are ordinary ones', () => {
    const bindings = bind(facts())
      .withItem('a')
      .withVariables((name) => {
        throw new Error(`${name} is\nbroken`);
      });
    const run = (source: string) =>
      compile(source, { variables: { v: 'bool' }, item: true }).evaluate(bindings, budget());
    expect(run("item == 'a' ? true : variables.v")).toBe(true);
    expect(run('variables.v || true')).toBe(true);
    expect(() => run('variables.v')).toThrow('v is\\u000abroken');
  });
});

test('facts that no expression reads are not converted', () => {
  const unread = {
    get inline(): never {
      throw new Error('It was read.');
    },
  };
  const object = { spec: { task: { prompt: 'Hello', context: unread } } };
  expect(evaluate('object.spec.task.prompt', { object })).toBe('Hello');
  expect(outcomeOf('object.spec.task.context.inline', { object })).toEqual({ failed: 'It was read.' });
});

test("a failure is one short line, whatever the request's text holds", () => {
  const outcome = outcomeOf('int(requester.extra.a[0])', {
    requester: { ...facts().requester, extra: { a: ['\u001b[2J\n'.repeat(1000)] } },
  });
  expect(outcome).toEqual({ failed: expect.stringMatching(/^cannot convert '\\u001b[ -~]{1,600}…$/) });
});

test('any JSON equals itself and can be read back by key', async () => {
  const key = fc.oneof(fc.constantFrom('constructor', '__proto__', 'toString', 'size'), fc.string());
  await fc.assert(
    fc.property(key, fc.json(), (name, json) => {
      const copy = (): unknown => JSON.parse(`{${JSON.stringify(name)}: ${json}}`);
      const session = { state: { name, a: copy(), b: copy() } };
      const source =
        'session.state.a.all(k, v, k == session.state.name && v == session.state.b[k]) && size(session.state.a) == 1';
      expect(evaluate(source, { session })).toBe(true);
    }),
    { seed: 1 },
  );
});

test('any mix of values and operators is refused, or evaluates without a fault of JavaScript', async () => {
  const leaf = fc.constantFrom(
    ...[
      '1',
      '-1',
      '1u',
      '0.5',
      "'a'",
      "b'a'",
      'true',
      'null',
      '[]',
      '{}',
      'x',
      'now',
      'parent',
      'int',
      'object.spec',
    ],
    ...[
      'requester.extra',
      'session.state.research_done',
      'optional.none()',
      "quantity('1')",
      "duration('1s')",
    ],
  );
  const forms =
    'dyn(A) [A,B] [?A] {A:B} A[B] A[?B] A.a A.?a has(A.a) A+B A==B A<B A||B -A !A A?B:B size(A) string(A) type(A) A.sum() A.min() A.join() A.orValue(B) A.or(B) A.value() A.indexOf(B) A.all(x,B) A.map(x,B) A.filter(x,B) A.optMap(x,B) A.exists(x,y,B) A.transformMap(x,y,B) A.unwrapOpt()'
      .split(' ')
      .concat('A in B');
  const { expression } = fc.letrec<{ expression: string }>((tie) => ({
    expression: fc.oneof(
      { maxDepth: 3 },
      leaf,
      fc
        .tuple(fc.constantFrom(...forms), tie('expression'), tie('expression'), fc.constantFrom('', 'dyn'))
        .map(([form, a, b, wrap]) => form.replace(/[AB]/g, (hole) => `${wrap}(${hole === 'A' ? a : b})`)),
    ),
  }));
  await fc.assert(
    fc.property(expression, (source) => {
      const outcome = outcomeOf(`[dyn(1)].map(x, ${source})`);
      if ('failed' in outcome)
        expect(outcome.failed).not.toMatch(/undefined|is not a function|Cannot |Unknown type|Unsupported/);
    }),
    { seed: 1, numRuns: 5000 },
  );
});
