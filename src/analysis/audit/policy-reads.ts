import { sortedSet } from '../../api/lists.ts';
import type { Program } from '../../cel/compile.ts';
import type { Policy } from '../../policy/compile.ts';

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

/** `object` and the fields selected from it, up to a method call or anything else that takes the value as a whole. */
const SELECTION = /(\bhas\(\s*)?\b(object\b(?:\s*\.\??\s*\w+\b(?!\s*\())*)(\s*\))?/g;

/** The blanked fields that a policy may read. It errs towards yes: whoever takes `object.spec` whole may read them all. */
export function blankedReads(policy: Policy): string[] {
  const selections = programsOf(policy)
    .filter(({ reads }) => reads.has('object'))
    .flatMap(({ source }) => [...source.matchAll(SELECTION)]);
  return sortedSet(
    selections.flatMap(([, has, chain = '', closed]) => {
      const path = `${chain.replace(/[\s?]/g, '')}.`;
      const onlyPresence = has !== undefined && closed !== undefined;
      return BLANKED.filter(
        (field) => path.startsWith(`${field}.`) || (!onlyPresence && field.startsWith(path)),
      );
    }),
  );
}

export const readsNamespace = (policy: Policy): boolean =>
  programsOf(policy).some(({ reads }) => reads.has('namespaceObject'));

function programsOf({ match, variables, allow, deny, approvals, require, spawns }: Policy): Program[] {
  const rules = [...allow, ...deny, ...approvals, ...spawns.flatMap(({ holds, pool }) => [holds, pool])];
  const expressions = [
    match,
    ...require.map(({ expression }) => expression),
    ...rules.flatMap((rule) => [rule?.when, rule?.where]),
  ];
  return [...variables.values(), ...expressions.flatMap((expression) => expression?.program ?? [])];
}
