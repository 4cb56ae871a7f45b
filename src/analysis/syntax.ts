import type { ASTNode } from '@marcbachmann/cel-js';
import type { Program } from '../cel/compile.ts';
import { environment } from '../cel/environment.ts';
import { Source } from '../cel/source.ts';
import type { Policy } from '../policy/compile.ts';

/** Such as `['object', 'metadata', 'labels', 'team']`. */
export type FactPath = string[];

const trees = new WeakMap<Program, ASTNode>();

/** A program's own tree has been rewired for evaluation, so its text is parsed again. */
export function treeOf(program: Program): ASTNode {
  const tree = trees.get(program) ?? environment().parse(new Source(program.source).parseable).ast;
  trees.set(program, tree);
  return tree;
}

/** The expression that a node stands for, if it is `variables.NAME`; otherwise the node. */
export function resolved(node: ASTNode, policy: Policy): ASTNode {
  if (node.op !== '.' || node.args[0].op !== 'id' || node.args[0].args !== 'variables') return node;
  const program = policy.variables.get(node.args[1]);
  return program ? resolved(treeOf(program), policy) : node;
}

const isNode = (value: unknown): value is ASTNode =>
  typeof value === 'object' && value !== null && 'op' in value;

/** The node and all below it, through variables, each once. A node for which `enters` is false hides what is below it. */
export function nodesOf(
  root: ASTNode,
  policy: Policy,
  enters: (node: ASTNode) => boolean = () => true,
): ASTNode[] {
  const found = new Set([resolved(root, policy)]);
  for (const node of found) {
    if (enters(node))
      for (const child of [node.args as unknown].flat(2).filter(isNode)) found.add(resolved(child, policy));
  }
  return [...found];
}

/** The parts of `a && b && c`. */
export const conjunctsOf = (root: ASTNode, policy: Policy): ASTNode[] =>
  nodesOf(root, policy, ({ op }) => op === '&&').filter(({ op }) => op !== '&&');

export function textOf(written: ASTNode, policy: Policy): string | undefined {
  const node = resolved(written, policy);
  return node.op === 'value' && typeof node.args === 'string' ? node.args : undefined;
}

/** The field that a node reads, if that is all that it does. */
export function pathOf(written: ASTNode, policy: Policy): FactPath | undefined {
  const node = resolved(written, policy);
  if (node.op === 'id') return [node.args];
  if (node.op !== '.' && node.op !== '.?' && node.op !== '[]' && node.op !== '[?]') return undefined;
  const [operand, key] = node.args;
  const base = pathOf(operand, policy);
  const step = typeof key === 'string' ? key : textOf(key, policy);
  return base && step !== undefined ? [...base, step] : undefined;
}

/** Every field that is read at or below a node. */
export const pathsIn = (root: ASTNode, policy: Policy): FactPath[] =>
  nodesOf(root, policy, (node) => !pathOf(node, policy))
    .map((node) => pathOf(node, policy))
    .filter((path) => path !== undefined);

/** The time in `timestamp('…')`. */
export function timeOf(written: ASTNode, policy: Policy): number | undefined {
  const node = resolved(written, policy);
  if (node.op !== 'call' || node.args[0] !== 'timestamp' || !node.args[1][0]) return undefined;
  const time = Date.parse(textOf(node.args[1][0], policy) ?? '');
  return Number.isNaN(time) ? undefined : time;
}
