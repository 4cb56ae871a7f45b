import { type ASTNode, Optional } from '@marcbachmann/cel-js';
import { charge } from '../budget.ts';
import { fail } from '../errors.ts';
import { chargeError, type Checker, type Meaning, type Scope, type Type } from '../internals.ts';
import type { Source } from '../source.ts';
import { asOptional, type CelMap, kindOf, lookUp, type MapKey, rangeOf, type Value } from '../values.ts';

/** A call of a macro that Kubernetes has and cel-js lacks. */
export interface MacroCall {
  name: string;
  receiver: ASTNode;
  variables: string[];
  /** What follows the variables. */
  body: ASTNode[];
}

/** How many variables a macro call binds; none if it is no macro's. */
export function variableCount(name: string, count: number): number {
  if (/^opt(Flat)?Map$/.test(name)) return count === 2 ? 1 : 0;
  if (/^(all|exists|exists_one|existsOne)$/.test(name)) return count === 3 ? 2 : 0;
  return /^transform(List|Map)$/.test(name) && (count === 3 || count === 4) ? 2 : 0;
}

function expect(source: Source, node: ASTNode, kinds: string[], checker: Checker, scope: Scope): Type {
  const type = checker.check(node, scope);
  if (type.kind === 'dyn' || kinds.includes(type.kind) || kinds.includes(type.name)) return type;
  throw source.error(`expected ${kinds.join(' or ')}, but found ${checker.formatType(type)}`, node.start);
}

const asBool = (value: Value) =>
  typeof value === 'boolean' ? value : fail(`expected bool, but found ${kindOf(value)}`);

/** `a.optMap(x, f)` and `a.optFlatMap(x, f)`. */
function optionalMap(source: Source, { name, receiver, variables, body }: MacroCall): Meaning {
  const [transform] = body as [ASTNode];
  const flat = name === 'optFlatMap';
  return (checker, scope) => {
    const { valueType = checker.getType('dyn') } = expect(source, receiver, ['optional'], checker, scope);
    const inner = scope.forkWithVariable(variables[0] as string, valueType);
    return {
      type: flat
        ? expect(source, transform, ['optional'], checker, inner)
        : checker.getType(`optional<${checker.check(transform, inner).name}>`),
      evaluate: (evaluator, _, scope) => {
        const optional = asOptional(evaluator.run(receiver, scope));
        if (!optional.hasValue()) return optional;
        const value = evaluator.run(transform, inner.reuse(scope).setIterValue(optional.value(), evaluator));
        return flat ? asOptional(value) : Optional.of(value);
      },
    };
  };
}

/** `all` ends at a false and `exists` at a true, whatever errors came before it. */
function quantify(decisive: boolean, count: number, test: (i: number) => boolean): boolean {
  let failure: unknown;
  for (let i = 0; i < count; i++) {
    try {
      if (test(i) === decisive) return decisive;
    } catch (error) {
      chargeError(error);
      failure ??= error;
    }
  }
  if (failure) throw failure as Error;
  return !decisive;
}

/** A comprehension over a list's positions and elements, or a map's keys and values. */
function pairwise(source: Source, { name, receiver, variables, body }: MacroCall): Meaning {
  const transforms = name.startsWith('transform');
  const last = body.at(-1) as ASTNode;
  const test = transforms ? body.at(-2) : last;
  return (checker, scope) => {
    const dyn = checker.getType('dyn');
    const range = expect(source, receiver, ['list', 'map'], checker, scope);
    const keyType = range.kind === 'list' ? checker.getType('int') : (range.keyType ?? dyn);
    const keyScope = scope.forkWithVariable(variables[0] as string, keyType);
    const inner = keyScope.forkWithVariable(variables[1] as string, range.valueType ?? dyn);
    if (test) expect(source, test, ['bool'], checker, inner);
    const element = checker.check(last, inner).name;
    const type =
      name === 'transformMap' ? `map<${keyType.name}, ${element}>` : transforms ? `list<${element}>` : 'bool';
    return {
      type: checker.getType(type),
      evaluate: (evaluator, _, scope) => {
        charge(4);
        const container = evaluator.run(receiver, scope);
        const items = rangeOf(container);
        const keyAt = (i: number) => (container instanceof Map ? (items[i] as MapKey) : BigInt(i));
        const passes = (i: number) => {
          charge(3);
          keyScope.reuse(scope).setIterValue(keyAt(i), evaluator);
          inner.setIterValue(
            (container instanceof Map ? lookUp(container, keyAt(i)) : items[i]) as Value,
            evaluator,
          );
          return !test || asBool(evaluator.run(test, inner));
        };
        if (name === 'all' || name === 'exists') return quantify(name === 'exists', items.length, passes);
        if (!transforms) return items.filter((_, i) => passes(i)).length === 1;
        const results: CelMap = new Map();
        for (const i of items.keys()) if (passes(i)) results.set(keyAt(i), evaluator.run(last, inner));
        return name === 'transformMap' ? results : ([...results.values()] as Value[]);
      },
    };
  };
}

export function macro(source: Source, call: MacroCall): Meaning {
  return call.variables.length === 1 ? optionalMap(source, call) : pairwise(source, call);
}
