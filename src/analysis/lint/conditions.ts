import type { ASTNode } from '@marcbachmann/cel-js';
import { Mode, Protocol, RequesterType, WorkloadType } from '../../api/request.ts';
import { Bindings } from '../../cel/bindings.ts';
import { Budget } from '../../cel/budget.ts';
import { fail } from '../../cel/errors.ts';
import { fromJson } from '../../cel/values.ts';
import type { Expression, Policy } from '../../policy/compile.ts';
import { POLICY_STEPS } from '../../policy/tiers.ts';
import type { PolicySet } from '../policy-set.ts';
import { conjunctsOf, pathOf, pathsIn, textOf, timeOf, treeOf } from '../syntax.ts';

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

/** The time in `now < timestamp('…')`, whichever way round it is written. */
function deadlineOf(node: ASTNode, policy: Policy): number | undefined {
  if (node.op !== '<' && node.op !== '<=' && node.op !== '>' && node.op !== '>=') return undefined;
  const [earlier, later] = node.op.startsWith('<') ? node.args : [node.args[1], node.args[0]];
  return pathOf(earlier, policy)?.join() === 'now' ? timeOf(later, policy) : undefined;
}

/** Why a condition can never be true again, if that is provable. `given` holds whenever it is evaluated. */
export function whyNever(
  policy: Policy,
  condition: Expression,
  { namespace, now, given }: { namespace?: string; now: number; given?: Expression },
): string | undefined {
  if (constantOf(policy, condition) === false) return 'it is always false';
  const possible = new Map(CHOICES);
  if (namespace !== undefined) for (const field of NAMESPACE_FIELDS) possible.set(field, [namespace]);

  const parts = [given, condition].flatMap((each) => (each ? conjunctsOf(treeOf(each.program), policy) : []));
  for (const part of parts) {
    const deadline = deadlineOf(part, policy) ?? Infinity;
    if (deadline < now) return `it expired at ${new Date(deadline).toISOString()}`;

    const { field, values } = demandOf(part, policy) ?? {};
    if (field === undefined || !values) continue;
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
