import { type ASTNode, serialize } from '@marcbachmann/cel-js';
import { Mode, Protocol, RequesterType, WorkloadType } from '../../api/request.ts';
import { Bindings } from '../../cel/bindings.ts';
import { Budget } from '../../cel/budget.ts';
import { fail } from '../../cel/errors.ts';
import { fromJson } from '../../cel/values.ts';
import type { Expression, Policy } from '../../policy/compile.ts';
import { POLICY_STEPS } from '../../policy/tiers.ts';
import { listOf } from '../../scope/kinds.ts';
import type { PolicySet } from '../policy-set.ts';
import { resolved, conjunctsOf, pathOf, pathsIn, textOf, timeOf, treeOf } from '../syntax.ts';

/**
 * The value that a condition has for every request, if it has one. CEL's own logic works it out: each unknown fact is
 * an error, and `false && error` is false.
 */
export function constantOf(
  policy: Policy,
  condition: Expression | undefined,
  namespaceObject?: object,
): boolean | undefined {
  if (!condition) return true;
  const budget = new Budget(POLICY_STEPS);
  const bindings: Bindings = new Bindings(
    (name) =>
      name === 'namespaceObject' && namespaceObject ? fromJson(namespaceObject) : fail('is not known'),
    (name) => policy.variables.get(name)?.evaluate(bindings, budget),
  );
  try {
    return condition.program.evaluate(bindings, budget) === true;
  } catch {
    return undefined;
  }
}

const CHOICES = new Map<string, readonly string[]>([
  ['requester.type', RequesterType.options],
  ['object.spec.requester.type', RequesterType.options],
  ['object.spec.mode', Mode.options],
  ['object.spec.agent.workloadType', WorkloadType.options],
  ['object.spec.agent.protocol', Protocol.options],
]);

export const NAMESPACE_FIELDS = ['object.metadata.namespace', 'namespaceObject.metadata.name'];

/** `path == 'text'` and `path in ['text', …]`, as the values that the field must have. */
function demandOf(node: ASTNode, policy: Policy): { field: string; values: string[] } | undefined {
  if (node.op !== '==' && node.op !== 'in') return undefined;
  const [left, right] =
    node.op === '==' && !pathOf(node.args[0], policy) ? [node.args[1], node.args[0]] : node.args;
  const options = node.op === '==' ? [right] : right.op === 'list' ? right.args : undefined;
  const field = pathOf(left, policy)?.join('.');
  const values = options?.map((option) => textOf(option, policy));
  return field !== undefined && values?.every((value) => value !== undefined) ? { field, values } : undefined;
}

/** The only namespaces that a policy can match, if its `match` names them. */
export const namespacesNamed = (policy: Policy): string[] | undefined =>
  (policy.match ? conjunctsOf(treeOf(policy.match.program), policy) : [])
    .map((part) => demandOf(part, policy))
    .find((demand) => demand && NAMESPACE_FIELDS.includes(demand.field))?.values;

/** The time in `now < timestamp('…')` or `now > timestamp('…')`, whichever way round it is written. */
function boundOf(node: ASTNode, policy: Policy, side: 'from' | 'until'): number[] {
  if (node.op !== '<' && node.op !== '<=' && node.op !== '>' && node.op !== '>=') return [];
  const [clock, time] =
    node.op.startsWith('<') === (side === 'until') ? node.args : [node.args[1], node.args[0]];
  return listOf(pathOf(clock, policy)?.join() === 'now' ? timeOf(time, policy) : undefined);
}

/** A test that is there together with its opposite. */
function contradictionIn(parts: ASTNode[], policy: Policy): string | undefined {
  const texts = parts.map((part) => serialize(part));
  return parts
    .flatMap((part) => {
      if (part.op === '!_') return serialize(resolved(part.args, policy));
      return part.op === '!=' ? part.args.map((side) => serialize(side)).join(' == ') : [];
    })
    .find((opposite) => texts.includes(opposite));
}

/** Why a condition can never be true again, if that is provable. `given` holds whenever it is evaluated. */
export function whyNever(
  policy: Policy,
  condition: Expression,
  { namespace, now, given }: { namespace?: string; now: number; given?: Expression },
): string | undefined {
  if (constantOf(policy, condition) === false) return 'it is always false';
  const parts = [given, condition].flatMap((each) => (each ? conjunctsOf(treeOf(each.program), policy) : []));

  const until = Math.min(...parts.flatMap((part) => boundOf(part, policy, 'until')));
  if (until < now) return `it expired at ${new Date(until).toISOString()}`;
  if (parts.some((part) => boundOf(part, policy, 'from').some((from) => from > until)))
    return 'its time ends before it begins';
  const contradiction = contradictionIn(parts, policy);
  if (contradiction) return `it needs both ${contradiction} and the opposite`;

  const possible = new Map(CHOICES);
  if (namespace !== undefined) for (const field of NAMESPACE_FIELDS) possible.set(field, [namespace]);
  for (const { field, values } of parts.flatMap((part) => demandOf(part, policy) ?? [])) {
    const before = possible.get(field);
    const left = values.filter((value) => before?.includes(value) ?? true);
    if (before && left.length === 0)
      return `${field} can only be ${before.join(' or ')} here, never ${values.join(' or ')}`;
    possible.set(field, left);
  }
  return undefined;
}

/** Whether a policy applies to all requests of a namespace, to none, or (undefined) to some. */
export function appliesIn(
  policy: Policy,
  namespace: string | undefined,
  { view, defined }: PolicySet,
  now: number,
): boolean | undefined {
  if (policy.match && whyNever(policy, policy.match, { namespace, now }) !== undefined) return false;
  return constantOf(
    policy,
    policy.match,
    namespace !== undefined && defined.has(namespace) ? view.namespace(namespace) : undefined,
  );
}

/** Whether any of the conditions reads one of these fields, or a part of one. */
export const reads = (
  policy: Policy,
  conditions: (Expression | undefined)[],
  fields: readonly string[],
): boolean =>
  conditions
    .flatMap((each) => (each ? pathsIn(treeOf(each.program), policy) : []))
    .some((path) => fields.some((field) => `${path.join('.')}.`.startsWith(`${field}.`)));

/** Whether one of the conditions holds only for some chosen values of one of these fields, as opposed to all but some. */
export function pins(
  policy: Policy,
  conditions: (Expression | undefined)[],
  fields: readonly string[],
): boolean {
  const isField = (node: ASTNode) => pathsIn(node, policy).some((path) => fields.includes(path.join('.')));
  function isPinning(written: ASTNode): boolean {
    const node = resolved(written, policy);
    if (node.op === '&&') return node.args.some(isPinning);
    if (node.op === '||') return node.args.every(isPinning);
    if (node.op === '==')
      return node.args.some(isField) && !node.args.some((side) => textOf(side, policy) === '');
    if (node.op === 'in') return isField(node.args[0]);
    if (node.op !== 'rcall') return false;
    const [method, receiver, [, test]] = node.args;
    if (method === 'exists') return test !== undefined && isPinning(test);
    return ['startsWith', 'endsWith', 'matches'].includes(method) && isField(receiver);
  }
  return conditions.some((each) => each && isPinning(treeOf(each.program)));
}
