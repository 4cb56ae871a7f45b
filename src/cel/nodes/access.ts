import { type ASTNode, Optional } from '@marcbachmann/cel-js';
import { didYouMean } from '../../api/suggest.ts';
import { fail } from '../errors.ts';
import type { Checker, Meaning, Scope, Type } from '../internals.ts';
import { OBJECT_TYPES } from '../schema.ts';
import type { Source } from '../source.ts';
import { asKey, chargeText, kindOf, lookUp, type Value } from '../values.ts';

export type Access = Extract<ASTNode, { op: '.' | '.?' | '[]' | '[?]' }>;

function checkAccess(source: Source, node: Access, checker: Checker, scope: Scope): Type {
  const [operand, key] = node.args;
  const outer = checker.check(operand, scope);
  const type = outer.kind === 'optional' ? (outer.valueType as Type) : outer;
  const keyType = typeof key === 'string' ? checker.getType('string') : checker.check(key, scope);
  const offset = typeof key === 'string' ? node.pos : key.start;
  const name = typeof key === 'string' ? key : key.op === 'value' ? key.args : undefined;

  const fields = OBJECT_TYPES.get(type.name);
  let selected = type.valueType?.name ?? 'dyn';
  if (fields && typeof name === 'string') {
    const field = fields.get(name);
    if (!field)
      throw source.error(
        `${type.name} has no field "${name}"${didYouMean(name, [...fields.keys()])}`,
        offset,
      );
    selected = field;
  } else if (type.kind !== 'dyn' && type.kind !== 'param') {
    const expected =
      type.kind === 'list' ? checker.getType('int') : fields ? checker.getType('string') : type.keyType;
    if (!expected || !keyType.matches(expected)) {
      const what = typeof key === 'string' ? `has no field "${key}"` : `cannot be indexed by ${keyType.name}`;
      throw source.error(`a value of type ${checker.formatType(type)} ${what}`, offset);
    }
  }
  return checker.getType(outer !== type || node.op.includes('?') ? `optional<${selected}>` : selected);
}

/** As in Kubernetes, nothing is present in a value that is no list or map, null included. */
function find(container: Value, selector: Value): Value | undefined {
  const key = asKey(selector);
  if (container instanceof Map) return key === undefined ? undefined : lookUp(container, key);
  if (!Array.isArray(container)) return undefined;
  return typeof key === 'bigint'
    ? container[Number(key)]
    : fail(`a list cannot be indexed by ${kindOf(selector)}`);
}

function findOptional(container: Value, key: Value): Optional<Value> {
  if (!(container instanceof Optional)) return Optional.of(find(container, key) as Value);
  return container.hasValue() ? findOptional(container.value(), key) : container;
}

function select(container: Value, key: Value): Value {
  if (container instanceof Optional) return findOptional(container, key);
  const value = find(container, key);
  if (value !== undefined) return value;
  const name = String(asKey(key) ?? kindOf(key));
  return fail(Array.isArray(container) ? `index out of range: ${name}` : `no such key: ${name}`);
}

/** `a.b`, `a[b]` and their optional forms. */
export function access(source: Source, node: Access): Meaning {
  const [operand, key] = node.args;
  const read = node.op.includes('?') ? findOptional : select;
  return (checker, scope) => ({
    type: checkAccess(source, node, checker, scope),
    evaluate:
      typeof key === 'string'
        ? (evaluator, _, scope) => read(evaluator.run(operand, scope), key)
        : (evaluator, _, scope) => {
            const container = evaluator.run(operand, scope);
            const selector = evaluator.run(key, scope);
            if (typeof selector === 'string') chargeText(selector.length);
            return read(container, selector);
          },
  });
}

/** `has(a.b)`. */
export function presence(source: Source, field: ASTNode): Meaning {
  if (field.op !== '.')
    throw source.error("has() takes a field, as in has(a.b); for a key, write 'b' in a", field.start);
  const [operand, name] = field.args;
  return (checker, scope) => {
    checkAccess(source, field, checker, scope);
    return {
      type: checker.getType('bool'),
      evaluate: (evaluator, _, scope) => findOptional(evaluator.run(operand, scope), name).hasValue(),
    };
  };
}
