import { type ASTNode, evaluate } from '@marcbachmann/cel-js';
import { charge } from '../budget.ts';
import { fail } from '../errors.ts';
import type { Checker, Evaluator, Meaning, Scope, Type } from '../internals.ts';
import type { Source } from '../source.ts';
import { asOptional, type CelMap, chargeText, kindOf, type Value } from '../values.ts';

/** A value in a list or map. An optional one, written `?a`, is left out if it is empty. */
interface Element {
  node: ASTNode;
  optional: boolean;
}

function constant(type: string, value: Value): Meaning {
  return (checker) => ({ type: checker.getType(type), evaluate: () => value });
}

export function integer(source: Source, value: bigint, offset: number): Meaning {
  if (BigInt.asIntN(64, value) !== value)
    throw source.error('an int has 64 bits, and this needs more', offset);
  return constant('int', value);
}

/** cel-js keeps one byte of each character, where CEL means its UTF-8. */
export function bytes(source: Source, { start, end }: ASTNode): Meaning {
  const escaped = source.text
    .slice(start, end)
    .replace(/[\u0080-\uffff]+/g, (text) => Buffer.from(text).toString('hex').replace(/../g, '\\x$&'));
  return constant('bytes', evaluate(escaped) as Uint8Array);
}

/** As in Kubernetes, the elements of a literal have one type. */
function commonType(source: Source, elements: Element[], checker: Checker, scope: Scope): string {
  let common = checker.getType('T');
  for (const { node, optional } of elements) {
    let type: Type | undefined = checker.check(node, scope);
    if (optional && type.kind !== 'dyn') type = type.kind === 'optional' ? type.valueType : undefined;
    if (!type) throw source.error('only an optional value can be marked with "?"', node.start);
    const both = common.unify(checker.registry, type);
    if (!both) {
      throw source.error(
        `expected ${checker.formatType(common)} like the elements before, but found ${checker.formatType(type)}`,
        node.start,
      );
    }
    common = both;
  }
  return common.name;
}

function valueOf({ node, optional }: Element, evaluator: Evaluator, scope: Scope): Value | undefined {
  const value = evaluator.run(node, scope);
  if (!optional) return value;
  const held = asOptional(value);
  return held.hasValue() ? held.value() : undefined;
}

export function list(source: Source, { start, args }: Extract<ASTNode, { op: 'list' }>): Meaning {
  const elements = args.map((node, i) => ({
    node,
    optional: source.takeMark(args[i - 1]?.end ?? start, node.start),
  }));
  const fixed = args.every((node) => node.op === 'value' && typeof node.args === 'string')
    ? args.map((node) => node.args as string)
    : undefined;
  return (checker, scope) => ({
    type: checker.getType(`list<${commonType(source, elements, checker, scope)}>`),
    evaluate: (evaluator, _, scope) => {
      if (fixed) return fixed;
      charge(2);
      return elements
        .map((element) => valueOf(element, evaluator, scope))
        .filter((value) => value !== undefined);
    },
  });
}

/** cel-js would build a plain object, with every key a string and `constructor` left out. */
export function map(source: Source, { start, args }: Extract<ASTNode, { op: 'map' }>): Meaning {
  const seen = new Set<unknown>();
  const entries = args.map(([key, node], i) => {
    if (key.op === 'value' && seen.has(key.args)) throw source.error('this key is repeated', key.start);
    seen.add(key.args);
    return { key, node, optional: source.takeMark(args[i - 1]?.[1].end ?? start, key.start) };
  });
  return (checker, scope) => {
    const keys = entries.map(({ key }) => ({ node: key, optional: false }));
    const keyType = commonType(source, keys, checker, scope);
    if (!/^(string|int|bool|dyn|[A-Z])$/.test(keyType)) {
      throw source.error(`the keys of a map are string, int or bool, not ${keyType}`, start);
    }
    return {
      type: checker.getType(`map<${keyType}, ${commonType(source, entries, checker, scope)}>`),
      evaluate: (evaluator, _, scope) => {
        charge(2 + entries.length);
        const result: CelMap = new Map();
        for (const entry of entries) {
          const key = evaluator.run(entry.key, scope);
          const value = valueOf(entry, evaluator, scope);
          if (typeof key === 'string') chargeText(key.length);
          else if (typeof key !== 'bigint' && typeof key !== 'boolean')
            fail(`a key cannot be of type ${kindOf(key)}`);
          if (result.has(key)) fail(`repeated key: ${String(key)}`);
          if (value !== undefined) result.set(key, value);
        }
        return result;
      },
    };
  };
}
