import type { ASTNode } from '@marcbachmann/cel-js';
import { didYouMean } from '../../api/suggest.ts';
import type { Bindings, Facts } from '../bindings.ts';
import { fail } from '../errors.ts';
import { convertRange, define, type Meaning } from '../internals.ts';
import { NAMESPACES } from '../overloads.ts';
import { FACT_TYPES } from '../schema.ts';
import type { Source } from '../source.ts';
import { rangeOf, type Value } from '../values.ts';
import { access, presence } from './access.ts';
import { call } from './call.ts';
import { bytes, integer, list, map } from './literal.ts';
import { macro, variableCount } from './macro.ts';

/** Where an evaluation's scope holds its bindings: under a name that no expression can write. */
export const BINDINGS = '@bindings';

const TYPE_NAMES = new Set([
  'bool',
  'int',
  'uint',
  'double',
  'string',
  'bytes',
  'list',
  'map',
  'null_type',
  'type',
]);
const RELATIONS = new Set(['<', '<=', '>', '>=', 'in']);

export interface Declarations {
  readonly variables: Readonly<Record<string, string>>;
  readonly item?: boolean;
}

type Node<Op> = Extract<ASTNode, { op: Op }>;

function bound(type: string, read: (bindings: Bindings) => unknown): Meaning {
  return (checker) => ({
    type: checker.getType(type),
    evaluate: (_evaluator, _node, scope) => {
      const value = read(scope.getValue(BINDINGS) as Bindings);
      return value === undefined ? fail('reads a variable or item that has no value') : (value as Value);
    },
  });
}

/**
 * Walks a parsed expression and gives a meaning of our own to each node on which cel-js and Kubernetes disagree, or
 * whose cost depends on its operands. Logic, conditions, comprehensions and scopes are left to cel-js.
 */
export class Tree {
  /** The top-level names that the expression mentions. */
  readonly reads = new Set<string>();
  readonly #source: Source;
  readonly #declared: Declarations;
  readonly #locals: string[] = [];

  constructor(root: ASTNode, source: Source, declared: Declarations) {
    this.#source = source;
    this.#declared = declared;
    this.#visit(root);
    source.assertMarksTaken();
  }

  #visit(...nodes: ASTNode[]): void {
    for (const node of nodes) {
      const meaning = this.#meaning(node);
      if (meaning) define(node, meaning);
    }
  }

  #meaning(node: ASTNode): Meaning | undefined {
    const source = this.#source;
    switch (node.op) {
      case 'value':
        if (typeof node.args === 'bigint') return integer(source, node.args, node.start);
        return node.args instanceof Uint8Array ? bytes(source, node) : undefined;
      case 'id':
        return this.#name(node);
      case '.':
      case '.?':
      case '[]':
      case '[?]':
        return this.#access(node);
      case 'list':
        this.#visit(...node.args);
        return list(source, node);
      case 'map':
        this.#visit(...node.args.flat());
        return map(source, node);
      case 'call':
        return this.#function(node);
      case 'rcall':
        return this.#method(node);
      case '?:':
      case '&&':
      case '||':
        this.#visit(...node.args);
        return undefined;
      case '!_':
      case '-_':
        return this.#unary(node);
      default:
        return this.#binary(node.op, ...node.args);
    }
  }

  #isGlobal(node: ASTNode, name: string): boolean {
    return node.op === 'id' && node.args === name && !this.#locals.includes(name);
  }

  #name({ args: name, start }: Node<'id'>): Meaning | undefined {
    if (this.#locals.includes(name) || TYPE_NAMES.has(name)) return undefined;
    this.reads.add(name);
    const type = FACT_TYPES.get(name);
    if (type) return bound(type, (bindings) => bindings.fact(name as keyof Facts));
    if (name === 'item' && this.#declared.item) return bound('string', (bindings) => bindings.item);
    if (name === 'item') throw this.#source.error('"item" exists only in a where expression', start);
    if (name === 'variables')
      throw this.#source.error('a variable can only be read as variables.NAME', start);
    const known = [
      ...this.#locals,
      ...FACT_TYPES.keys(),
      'variables',
      ...(this.#declared.item ? ['item'] : []),
    ];
    throw this.#source.error(`unknown name "${name}"${didYouMean(name, known)}`, start);
  }

  #access(node: Node<'.' | '.?' | '[]' | '[?]'>): Meaning {
    const [operand, key] = node.args;
    if (node.op === '.' && this.#isGlobal(operand, 'variables'))
      return this.#variable(node.args[1], node.pos);
    this.#visit(operand, ...(typeof key === 'string' ? [] : [key]));
    return access(this.#source, node);
  }

  #variable(name: string, offset: number): Meaning {
    const { variables } = this.#declared;
    this.reads.add('variables');
    if (Object.hasOwn(variables, name))
      return bound(variables[name] as string, (bindings) => bindings.variable?.(name));
    throw this.#source.error(`unknown variable "${name}"${didYouMean(name, Object.keys(variables))}`, offset);
  }

  #unary({ op, args: operand, start }: Node<'!_' | '-_'>): Meaning {
    // The least int has no positive counterpart to negate.
    if (op === '-_' && operand.op === 'value' && typeof operand.args === 'bigint') {
      return integer(this.#source, -operand.args, start);
    }
    this.#visit(operand);
    return call(this.#source, op.charAt(0), [operand], start);
  }

  #binary(operator: string, left: ASTNode, right: ASTNode): Meaning {
    const source = this.#source;
    const offset = source.after(left);
    // cel-js reads `a == b < c` as `a == (b < c)`, and Kubernetes as `(a == b) < c`.
    if ((operator === '==' || operator === '!=') && RELATIONS.has(right.op)) {
      const inner = source.after((right.args as ASTNode[])[0] as ASTNode);
      if (!source.opensBetween(offset, inner)) {
        throw source.error(`add brackets to say whether ${operator} or ${right.op} comes first`, inner);
      }
    }
    this.#visit(left, right);
    return call(source, operator, [left, right], offset);
  }

  #function({ args: [name, operands], start }: Node<'call'>): Meaning {
    const [field] = operands;
    if (name === 'has' && field && operands.length === 1) {
      if (field.op === '.') this.#visit(field.args[0]);
      return presence(this.#source, field);
    }
    this.#visit(...operands);
    return call(this.#source, name, operands, start);
  }

  #method(node: Node<'rcall'>): Meaning | undefined {
    const [name, receiver, operands] = node.args;
    if (receiver.op === 'id' && NAMESPACES.has(receiver.args) && this.#isGlobal(receiver, receiver.args)) {
      this.#visit(...operands);
      return call(this.#source, `${receiver.args}.${name}`, operands, node.start);
    }
    this.#visit(receiver);

    const native = convertRange(node, rangeOf);
    const count = native ? 1 : variableCount(name, operands.length);
    const variables = operands.slice(0, count).map((variable) => {
      if (variable.op === 'id') return variable.args;
      throw this.#source.error('expected the name of a variable', variable.start);
    });
    if (new Set(variables).size < count)
      throw this.#source.error('the two variables need different names', node.start);
    const body = operands.slice(count);
    this.#locals.push(...variables);
    this.#visit(...body);
    this.#locals.length -= count;

    if (native || (/^or(Value)?$/.test(name) && operands.length === 1)) return undefined;
    if (count > 0) return macro(this.#source, { name, receiver, variables, body });
    return call(this.#source, `.${name}`, [receiver, ...operands], this.#source.after(receiver));
  }
}
