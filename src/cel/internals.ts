/**
 * Everything that is used of cel-js beyond its documented interface. The version is pinned, and
 * test/unit/cel/internals.test.ts fails if one of these stops holding.
 */
import { type ASTNode, type Environment, evaluate, EvaluationError } from '@marcbachmann/cel-js';
import { charge, OutOfSteps } from './budget.ts';
import type { TypeValue, Value } from './values.ts';

export interface Type {
  /** As CEL writes it. */
  readonly name: string;
  readonly kind: 'primitive' | 'message' | 'list' | 'map' | 'optional' | 'dyn' | 'param';
  readonly keyType?: Type;
  readonly valueType?: Type;
  /** Whether a value of this type may be passed for a parameter of that one. */
  matches(parameter: Type): boolean;
  /** The type that covers both, if there is one. */
  unify(registry: unknown, other: Type): Type | null;
  templated(registry: unknown, parameters: ReadonlyMap<string, Type>): Type;
}

/** The names in force at a node. The checker and the evaluator are both handed one. */
export interface Scope {
  getValue(name: string): unknown;
  forkWithVariable(name: string, type: Type): LoopScope;
}

export interface LoopScope extends Scope {
  reuse(parent: Scope): LoopScope;
  setIterValue(value: Value, evaluator: Evaluator): LoopScope;
}

export interface Checker {
  readonly registry: { findMacro(name: string, hasReceiver: boolean, count: number): unknown };
  check(node: ASTNode, scope: Scope): Type;
  getType(name: string): Type;
  /** The name, with `dyn` for the elements of an empty list or map. */
  formatType(type: Type): string;
}

export interface Evaluator {
  run(node: ASTNode, scope: Scope): Value;
  /** Returns an error rather than throw it, for `&&`, `||`, `all` and `exists` to absorb. */
  tryEval(node: ASTNode, scope: Scope): Value | Error;
}

export type Evaluate = (evaluator: Evaluator, node: ASTNode, scope: Scope) => Value;

/** Checks a node in cel-js's stead, and says how it is evaluated. */
export type Meaning = (checker: Checker, scope: Scope) => { type: Type; evaluate: Evaluate };

interface Node {
  check(checker: Checker, node: ASTNode, scope: Scope): Type;
  evaluate: Evaluate;
  clone(operator: object, args: unknown): ASTNode;
  meta: { alternate?: { args: { iterable: ASTNode } } };
}

const opened = (node: ASTNode) => node as unknown as Node;

export function define(node: ASTNode, meaning: Meaning): ASTNode {
  opened(node).check = (checker, _, scope) => {
    const { type, evaluate } = meaning(checker, scope);
    opened(node).evaluate = evaluate;
    return type;
  };
  return node;
}

/** Passes what a comprehension ranges over through `convert`. Returns false if the call is no comprehension. */
export function convertRange(call: ASTNode, convert: (range: Value) => Value): boolean {
  const loop = opened(call).meta.alternate?.args;
  if (!loop) return false;
  const { iterable } = loop;
  loop.iterable = define(opened(iterable).clone({ name: 'value' }, null), (checker, scope) => ({
    type: checker.check(iterable, scope),
    evaluate: (evaluator, _, scope) => convert(evaluator.run(iterable, scope)),
  }));
  return true;
}

function depthOf(type: Type): number {
  return type.valueType ? 1 + depthOf(type.valueType) : 0;
}

/** An error costs as much as many nodes. One of cel-js's own also quotes the source. */
export function chargeError(error: unknown): void {
  if (error instanceof OutOfSteps) throw error;
  charge(error instanceof EvaluationError ? 500 : 100);
}

/** Makes an environment's evaluator pay for each node, and stops its caches from growing without bound. */
export function restrain(environment: Environment, macros: ReadonlySet<string>): void {
  const probe = environment.parse('0');
  let checker!: Checker;
  define(probe.ast, (handed) => {
    checker = handed;
    return { type: handed.getType('dyn'), evaluate: (evaluator) => evaluator as unknown as Value };
  });
  probe.check();
  const evaluator = probe() as Evaluator & Record<'debugType' | 'debugTypeDeep', unknown>;

  evaluator.run = (node, scope) => {
    charge(1);
    return opened(node).evaluate(evaluator, node, scope);
  };
  evaluator.tryEval = (node, scope) => {
    try {
      return evaluator.run(node, scope);
    } catch (error) {
      chargeError(error);
      return error as Error;
    }
  };

  // cel-js remembers for good each function name and each type that it meets, in expressions and in values.
  const { registry } = checker;
  const findMacro = registry.findMacro.bind(registry);
  registry.findMacro = (name, ...shape) => macros.has(name) && findMacro(name, ...shape);
  const check = checker.check.bind(checker);
  checker.check = (node, scope) => {
    const type = check(node, scope);
    return depthOf(type) > 2 ? checker.getType('dyn') : type;
  };
  evaluator.debugTypeDeep = evaluator.debugType;
}

const typeValues = new Map<string, TypeValue>();

/** cel-js does not export the class of the values that `int`, `string` and the like stand for. */
export function typeValue(name: string): TypeValue {
  return typeValues.getOrInsertComputed(name, () => {
    const TypeClass = (evaluate('int') as object).constructor as new (name: string) => TypeValue;
    return new TypeClass(name);
  });
}
