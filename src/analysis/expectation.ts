import { describeDrop, describeRefusal, type ApprovalRequirement, type Refusal } from '../api/decision.ts';
import { sortedSet } from '../api/lists.ts';
import type { Manifest, Scope } from '../api/manifest.ts';
import type { Problem } from '../api/parse.ts';
import { parseQuantity } from '../api/quantity.ts';
import { didYouMean } from '../api/suggest.ts';
import type { Policy } from '../policy/compile.ts';
import type { Policies } from '../policy/situation.ts';
import { canonicalHost } from '../scope/hosts.ts';
import { canonicalSkill, listOf } from '../scope/kinds.ts';
import type { Turn } from './scenario.ts';
import type { Expectation, TestCase } from './suite.ts';

/** The lists in which each part of an expectation can find its rule. */
const RULE_LISTS = {
  dropped: ['deny', 'spawns'],
  refusals: ['deny', 'require', 'spawns'],
  approvals: ['approvals', 'spawns'],
} as const;

/** A problem for each policy or rule that a case names and that its namespace does not have. */
export function unknownNames({ path, expect }: TestCase, { platform, namespace }: Policies): Problem[] {
  const policies = [...platform, ...namespace];
  const check = (
    name: string | undefined,
    known: string[],
    what: string,
    ...at: (string | number)[]
  ): Problem[] =>
    name === undefined || known.includes(name)
      ? []
      : [
          {
            path: [...path, 'expect', ...at],
            message: `there is no ${what} "${name}"${didYouMean(name, sortedSet(known))}`,
          },
        ];

  return (['dropped', 'refusals', 'approvals'] as const).flatMap((key) =>
    (expect[key] ?? []).flatMap(({ policy, rule }, index) => {
      const named = policies.filter(({ name }) => name === (policy ?? name));
      const rulesOf = (each: Policy) => RULE_LISTS[key].flatMap((list) => each[list].map(({ name }) => name));
      return named.length === 0 && policy !== undefined
        ? check(
            policy,
            policies.map(({ name }) => name),
            'policy',
            key,
            index,
            'policy',
          )
        : check(rule, named.flatMap(rulesOf), `${RULE_LISTS[key].join(' or ')} rule`, key, index, 'rule');
    }),
  );
}

/** A diff: `-` for what was expected and is missing, `+` for what came instead. Empty if the answer is the expected one. */
export function differences(expect: Expectation, review: Turn['review']): string[] {
  const refusals = compare('refusal', expect.refusals ?? [], review.refusals, isRefusal, describeRefusal);
  if (review.allowed !== (expect.admitted !== undefined))
    return review.allowed
      ? [...refusals, `+ admitted: ${scopeLines(review.manifest.scope).join(', ') || 'nothing'}`]
      : ['- admitted', ...refusals];

  const warnings = [...review.warnings, ...review.audit];
  return [
    ...refusals,
    ...(review.allowed
      ? compare(
          'admitted',
          scopeLines(expect.admitted ?? {}),
          scopeLines(review.manifest.scope),
          Object.is,
          String,
        )
      : []),
    ...compare('dropped', expect.dropped, review.dropped, agrees, describeDrop),
    ...(review.allowed
      ? compare('approval', expect.approvals, review.approvals.map(approvalFields), agrees, fieldsOf)
      : []),
    ...(review.allowed ? limitDifferences(expect.limits ?? {}, review.manifest.limits) : []),
    ...compare('warning', expect.warnings, warnings, (part, warning) => warning.includes(part), String),
  ];
}

/** Each item of a scope with its kind, in canonical form. */
export function scopeLines(scope: Partial<Scope>): string[] {
  const items = {
    capabilities: scope.capabilities,
    credentials: scope.credentials,
    egress: scope.egress?.map((host) => canonicalHost(host) ?? host),
    skills: scope.skills?.map((name) => canonicalSkill(name)),
    model: listOf(scope.model),
    workspace: listOf(scope.workspace),
    workspaceAccess: listOf(scope.workspaceAccess).filter((level) => level !== 'none'),
  };
  return Object.entries(items).flatMap(([kind, list = []]) =>
    sortedSet(list).map((item) => `${kind} ${item}`),
  );
}

const fieldsOf = (entry: object | string) =>
  typeof entry === 'string'
    ? entry
    : Object.entries(entry)
        .map(([key, value]) => `${key}: ${String(value)}`)
        .join(', ');

/** Whether the actual entry has every field that the expected one states. */
const agrees = (expected: object, actual: object) =>
  Object.entries(expected).every(([key, value]) => {
    const found = String(Reflect.get(actual, key));
    return key === 'message'
      ? found.includes(String(value))
      : found === String(Array.isArray(value) ? value.toSorted() : value);
  });

/** A refusal names its policy and rule only in its message. */
function isRefusal(expected: object, actual: Refusal): boolean {
  const [, policy, rule] =
    /(?:platform|namespace|parent) policy ([-a-z0-9.]+)(?:, rule ([-\w.]+))?/.exec(actual.message) ?? [];
  return agrees(expected, { ...actual, policy, rule });
}

function approvalFields({ rule: id, count, approverGroups }: ApprovalRequirement) {
  const [, policy, , rule] = id.split('/');
  return { policy, rule, count, approverGroups: approverGroups.toSorted() };
}

function limitDifferences(
  expected: NonNullable<Expectation['limits']>,
  actual: Manifest['limits'],
): string[] {
  return Object.entries(expected).flatMap(([key, wanted]) => {
    const found = actual[key as keyof typeof actual];
    const same = found !== undefined && parseQuantity(String(wanted)) === parseQuantity(String(found));
    return same ? [] : [`- limit: ${key} ${wanted}`, `+ limit: ${key} ${found ?? 'none'}`];
  });
}

/** Pairs expected entries with actual ones, one to one, and lists those that are left over. */
function compare<Expected extends object | string, Actual>(
  label: string,
  expected: readonly Expected[] | undefined,
  actual: readonly Actual[],
  matches: (expected: Expected, actual: Actual) => boolean,
  describe: (actual: Actual) => string,
): string[] {
  if (!expected) return [];
  const partners = new Map<number, Expected>();
  // A vague entry may take the only partner of a precise one, so it is moved on if it can be.
  const pair = (wanted: Expected, tried = new Set<number>()): boolean =>
    actual.some((each, index) => {
      if (tried.has(index) || !matches(wanted, each)) return false;
      const rival = partners.get(index);
      if (rival !== undefined && !pair(rival, tried.add(index))) return false;
      partners.set(index, wanted);
      return true;
    });
  const missing = expected.filter((wanted) => !pair(wanted));
  return [
    ...missing.map((each) => `- ${label}: ${fieldsOf(each)}`),
    ...actual.filter((_, index) => !partners.has(index)).map((each) => `+ ${label}: ${describe(each)}`),
  ];
}
