import type { Dropped } from '../api/decision.ts';
import { toLabelValue } from '../api/manifest.ts';
import { valueAt, type Path } from '../api/parse.ts';
import { API_VERSION, namespacePolicies, platformPolicies } from '../api/resources.ts';
import { compilePolicy, type Policy, type Rule, type Tier } from '../policy/compile.ts';
import { decide, type Reasoning } from '../policy/decide.ts';
import { modelRoute } from '../policy/judges.ts';
import type { Policies, Situation } from '../policy/situation.ts';
import { rulesNaming } from '../policy/spawns.ts';
import type { Wish } from '../policy/wishes.ts';
import { parseHostPattern } from '../scope/hosts.ts';
import { parseImage } from '../scope/images.ts';
import { KINDS } from '../scope/kinds.ts';

/** An edit of one policy. */
export interface Change {
  tier: Tier;
  policy: string;
  description: string;
  /** A JSON Patch, as `kubectl patch --type=json` takes. */
  patch: [{ op: 'add'; path: string; value: unknown }];
}

/** Either changes that, made in order, admit the item in a new request; or why no edit of a rule would. */
export interface Remedy {
  changes: Change[];
  obstacle?: string;
}

interface Edit {
  policy: Policy;
  description: string;
  /** A last step of `-` appends to a list. */
  path: Path;
  value: unknown;
}

type Objected = Dropped & Wish;

const MAX_CHANGES = 32;

/**
 * Meets one objection at a time, each with an edit for this item and, where a rule can say so, this requester alone.
 * It decides again after each edit, so what it returns is known to work.
 */
export function remedyFor(wish: Wish, situation: Situation, given: Policies): Remedy {
  const changes: Change[] = [];
  const blocked = (obstacle: string) => ({ changes: [], obstacle });
  let policies = given;
  while (changes.length <= MAX_CHANGES) {
    const { reasoning } = decide(situation, policies);
    if (!reasoning) break;
    if (reasoning.admitted[wish.kind].includes(wish.item))
      return changes.length > 0 ? { changes } : blocked('policy allows it now; submit a new request');

    // From the last, since a grant of write access brings read access with it.
    const objected = reasoning.withheld.findLast(
      (each) =>
        standsInTheWay(each, wish) && reasoning.judges.some((judge) => judge.objection(each.kind, each.item)),
    );
    if (!objected) break;
    const edit = editFor(objected, situation, reasoning);
    if (typeof edit === 'string') return blocked(edit);

    const { policy, description, path, value } = edit;
    const edited = withEdit(edit);
    if (edited.problems[0])
      return blocked(`policy ${policy.name} has no room for the change: it ${edited.problems[0].message}`);
    policies = {
      ...policies,
      [policy.tier]: policies[policy.tier].map((each) => (each === policy ? edited : each)),
    };
    changes.push({
      tier: policy.tier,
      policy: policy.name,
      description,
      patch: [{ op: 'add', path: `/${path.join('/')}`, value }],
    });
  }
  return blocked('no small change admits it');
}

/** Access needs its workspace, and write access needs read access. */
const standsInTheWay = ({ kind, item }: Objected, wish: Wish) =>
  (kind === wish.kind && item === wish.item) ||
  (wish.kind === 'workspaceAccess' && (kind === 'workspace' || (kind === wish.kind && item === 'readOnly')));

function withEdit({ policy, path, value }: Edit): Policy {
  const { kind } = policy.tier === 'platform' ? platformPolicies : namespacePolicies;
  const object = {
    apiVersion: API_VERSION,
    kind,
    metadata: { name: policy.name },
    spec: structuredClone(policy.spec),
  };
  const holder = valueAt(object, path.slice(0, -1));
  if (Array.isArray(holder)) holder.push(value);
  else Object.assign(holder as object, { [path.at(-1) ?? '']: value });
  return compilePolicy(object);
}

function append(policy: Policy, list: Path, value: unknown): Pick<Edit, 'policy' | 'path' | 'value'> {
  return valueAt({ spec: policy.spec }, list)
    ? { policy, path: [...list, '-'], value }
    : { policy, path: list, value: [value] };
}

/** A JSON string is also a CEL string. */
const quoted = (text: string) => JSON.stringify(text);

const selecting = ({ kind, item }: Wish) => ({
  [KINDS[kind].field]: kind === 'workspaceAccess' ? item : [item],
});

/** CEL that holds for this requester and no other; and, since a credential is as safe as the code that reads it, this image. */
function onlyHere(
  tier: Tier,
  { kind }: Wish,
  { lineage: { root }, metadata }: Situation,
  { wishes }: Reasoning,
): string {
  const image = parseImage(wishes.find((each) => each.kind === 'images')?.item ?? '');
  const facts = {
    'requester.type': root.type,
    'requester.namespace': root.namespace,
    'requester.name': root.name,
    'object.metadata.namespace': tier === 'platform' && metadata.namespace,
    'image.registry': kind === 'credentials' && image?.registry,
    'image.repository': kind === 'credentials' && image?.repository,
  };
  return Object.entries(facts)
    .flatMap(([name, value]) => (value ? `${name} == ${quoted(value)}` : []))
    .join(' && ');
}

/** The line break keeps a comment at the end of the old expression from swallowing the rest. */
const bracketed = (source: string) => `(${source.trim()}${source.includes('//') ? '\n' : ''})`;

function editFor(objected: Objected, situation: Situation, reasoning: Reasoning): Edit | string {
  const { by, kind, item } = objected;
  if (by === 'parent' || by === 'admission') return parentEdit(objected, situation, reasoning);

  const evaluations = reasoning.applicable.filter(({ policy }) => policy.tier === by);
  const policy = evaluations
    .map((each) => each.policy)
    .find(({ name }) => name === (objected.policy ?? name));
  if (!policy) return objected.message;
  const route = by === 'platform' && kind === 'model' ? modelRoute(evaluations, item) : undefined;
  if (typeof route === 'string') return route;

  const here = onlyHere(by, objected, situation, reasoning);
  const denial = policy.deny.find(({ name }) => name === objected.rule);
  if (denial) return exemption(policy, denial, objected, here);

  const taken = new Set(policy.allow.map(({ name }) => name));
  const stem = `${item
    .replace(/[^\w.]+/g, '-')
    .replace(/^[-_.]+|[-_.]+$/g, '')
    .slice(-40)}-${kind}`;
  let name = toLabelValue(stem);
  for (let count = 2; taken.has(name); count++) name = toLabelValue(`${stem}-${count}`);
  return {
    ...append(policy, ['spec', 'allow'], { name, when: here, ...selecting(objected) }),
    description: `add an allow rule for ${kind} ${item}, for this requester alone`,
  };
}

function exemption(policy: Policy, denial: Rule, { kind, item }: Wish, here: string): Edit | string {
  const isRange = (text: string) => parseHostPattern(text)?.range !== undefined;
  if (kind === 'egress' && isRange(item) && denial.source.egress?.some(isRange))
    return `the proxy closes the ranges of deny rule ${denial.name} whatever its where says; narrow them`;
  const { where } = denial.source;
  const exempt = `!(item == ${quoted(item)} && ${here})`;
  return {
    policy,
    path: [...denial.path, 'where'],
    value: where === undefined ? exempt : `${bracketed(where)} && ${exempt}`,
    description: `exempt ${kind} ${item} from deny rule ${denial.name}, for this requester alone`,
  };
}

function parentEdit(
  objected: Objected,
  { lineage, parent }: Situation,
  { applicable }: Reasoning,
): Edit | string {
  const { kind, item } = objected;
  const request = lineage.ancestors.at(-1)?.request;
  if (request && parent?.holds?.[kind].includes(item) === false)
    return `the parent's own request, ${request.name}, must be admitted with it first`;

  const rules = applicable.flatMap((evaluation) =>
    rulesNaming(evaluation.policy, lineage.ancestors[0]?.name ?? '').map((rule) => ({ ...rule, evaluation })),
  );
  for (const { policy, spawn, evaluation } of rules) {
    for (const bound of [spawn.holds, spawn.pool]) {
      if (!bound) continue;
      const place = `${String(bound.path.at(-1))} of spawns rule ${spawn.name}`;
      if (!evaluation.inForce(bound))
        return `${place} in ${policy.name} is in force only when ${bound.source.when ?? ''}`;
      if (evaluation.covers(bound, kind, item)) continue;
      return { ...widening(policy, bound, objected), description: `add ${kind} ${item} to ${place}` };
    }
  }

  const last = rules.at(-1);
  if (!last) return 'no spawns rule names the parent';
  const index = last.policy.spec.spawns?.indexOf(last.spawn.source) ?? 0;
  return {
    policy: last.policy,
    path: ['spec', 'spawns', index, 'holds'],
    value: selecting(objected),
    description: `let the parent hold ${kind} ${item}, in spawns rule ${last.spawn.name}`,
  };
}

function widening(policy: Policy, bound: Rule, { kind, item }: Wish): Omit<Edit, 'description'> {
  if (bound.matchers[kind]?.covers(item))
    return {
      policy,
      path: [...bound.path, 'where'],
      value: `item == ${quoted(item)} || ${bracketed(bound.source.where ?? '')}`,
    };
  const path = [...bound.path, KINDS[kind].field];
  return kind === 'workspaceAccess' ? { policy, path, value: item } : append(policy, path, item);
}
