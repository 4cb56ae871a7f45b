import type { ASTNode } from '@marcbachmann/cel-js';
import type { Program } from '../../cel/compile.ts';
import type { Policy } from '../../policy/compile.ts';
import { selectorsOf } from '../policy-set.ts';
import { nodesOf, pathOf, treeOf } from '../syntax.ts';

/** What the decision log leaves out, as CEL names it. Of `envVars` it keeps all but each `value`. */
const BLANKED = [
  'object.metadata.annotations',
  'object.spec.task.prompt',
  'object.spec.task.context.inline',
  'object.spec.task.context.packageRefs',
  'object.spec.agent.envVars',
  'object.spec.agent.command',
  'object.spec.agent.args',
  'object.spec.agent.execCommand',
  'object.spec.agent.source',
];

/** The blanked fields that a policy may read. It errs towards yes: whoever takes `object.spec` whole may read them all. */
export function blankedReads(policy: Policy): string[] {
  const tested = (node: ASTNode) =>
    node.op === 'call' && node.args[0] === 'has' && node.args[1][0]
      ? pathOf(node.args[1][0], policy)
      : undefined;
  const selection = (node: ASTNode) => tested(node) ?? pathOf(node, policy);
  const nodes = programsOf(policy).flatMap((program) =>
    nodesOf(treeOf(program), policy, (node) => !selection(node)),
  );
  return BLANKED.filter((field) =>
    nodes.some((node) => {
      const path = selection(node)?.join('.');
      // The log keeps whether a field is there, but nothing of what is in it.
      return path && (path.startsWith(`${field}.`) || (!tested(node) && `${field}.`.startsWith(`${path}.`)));
    }),
  );
}

export const readsNamespace = (policy: Policy): boolean =>
  programsOf(policy).some(({ reads }) => reads.has('namespaceObject'));

function programsOf(policy: Policy): Program[] {
  const { match, variables, require } = policy;
  const expressions = [
    match,
    ...require.map(({ expression }) => expression),
    ...selectorsOf(policy).flatMap(({ when, where }) => [when, where]),
  ];
  return [...variables.values(), ...expressions.flatMap((expression) => expression?.program ?? [])];
}
