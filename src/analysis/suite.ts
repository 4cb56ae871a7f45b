import { z } from 'zod';
import { REASONS } from '../api/decision.ts';
import {
  dnsLabel,
  integer,
  isRecord,
  labelValue,
  list,
  object,
  objectName,
  opaque,
  optional,
  text,
} from '../api/fields.ts';
import { repeats } from '../api/lists.ts';
import { parse, type Parsed, type Path, type Problem } from '../api/parse.ts';
import { Selector } from '../api/policy.ts';
import { WorkspaceAccess } from '../api/request.ts';
import { API_VERSION } from '../api/resources.ts';
import { ALL_KINDS } from '../scope/kinds.ts';

export const SUITE_KIND = 'PolicyTest';

const MAX_CASES = 20_000;

const strings = list(text(512), 512);
const stringMap = z.record(z.string(), z.string());

const Requester = object({
  user: optional(text(253), 'A Kubernetes username.'),
  serviceAccount: optional(
    text(317).regex(/^([^/:]+\/)?[^/:]+$/, 'must be NAME or NAMESPACE/NAME'),
    'NAME or NAMESPACE/NAME. It is a static parent, unless a platform policy lists it under workflows.',
  ),
  groups: optional(strings, 'Groups, besides those that Kubernetes gives everyone of its kind.'),
  extra: optional(z.record(z.string(), strings), "The authenticator's extra claims."),
}).refine(
  ({ user, serviceAccount }) => (user === undefined) !== (serviceAccount === undefined),
  'must have one of user and serviceAccount',
);

const Step = object({
  metadata: optional(
    object({
      name: optional(objectName, 'Default: request, or parent-1 and so on.'),
      labels: optional(stringMap, 'Its labels.'),
      annotations: optional(stringMap, 'Its annotations.'),
    }),
    'The metadata of the request.',
  ),
  request: optional(
    opaque(),
    'The spec of the request, merged over that of the defaults. null removes a field.',
  ),
  sessionState: optional(opaque(), "The parent's session.state. Default: empty."),
  spawned: optional(
    object({
      inSession: optional(integer(0), 'Children in this session.'),
      lastHour: optional(integer(0, 100_000), 'Children in the last hour.'),
      running: optional(integer(0, 100_000), 'Children that have not ended.'),
    }),
    'What the parent has spawned already. Default: nothing.',
  ),
});

const Setting = Step.extend({
  namespace: optional(dnsLabel, 'Where the request is made. Default: that of -n, or default.'),
  namespaceLabels: optional(stringMap, 'Merged over the labels of the Namespace in the files.'),
  namespaceAnnotations: optional(stringMap, 'Merged over its annotations.'),
  requester: optional(
    Requester,
    'Who makes the request, or the first of parents. Required, here or in the defaults.',
  ),
  time: optional(
    z.iso.datetime({ offset: true, error: 'must be a time with a zone, such as 2030-01-31T09:00:00Z' }),
    'When the request is made. Default: now.',
  ),
  parents: optional(
    list(Step, 17),
    'Dynamic agents, oldest first. Each must be admitted; it then runs and makes the next request.',
  ),
});

const source = {
  policy: optional(objectName, 'The name of the policy.'),
  rule: optional(labelValue, 'The name of the rule.'),
};
const message = optional(text(512), 'A part of its message.');
const amount = z.union([z.string(), z.number()], 'must be a number or a quantity').optional();

const Expectation = object({
  admitted: optional(
    object({
      capabilities: strings.optional(),
      credentials: strings.optional(),
      egress: strings.optional(),
      skills: strings.optional(),
      model: text(253).optional(),
      workspace: text(253).optional(),
      workspaceAccess: WorkspaceAccess.optional(),
    }),
    'The request is admitted with exactly this scope. A kind that is left out must be empty.',
  ),
  refusals: optional(
    list(
      object({
        reason: z.enum(REASONS),
        field: optional(text(512), 'The field at fault.'),
        ...source,
        message,
      }),
      64,
    ).min(1),
    'The request is refused for exactly these causes.',
  ),
  dropped: optional(
    list(
      object({
        item: text(512).describe('What is dropped.'),
        kind: z.enum(ALL_KINDS).optional(),
        by: z.enum(['platform', 'namespace', 'parent']).optional(),
        ...source,
        message,
      }),
      1024,
    ),
    'Exactly these items are dropped. Default: not checked.',
  ),
  approvals: optional(
    list(
      object({
        policy: source.policy,
        rule: labelValue,
        count: integer(1).optional(),
        approverGroups: strings.optional(),
      }),
      64,
    ),
    'Exactly these approvals or spawns rules ask for approval. Default: not checked.',
  ),
  limits: optional(
    object({
      cpu: amount,
      memory: amount,
      storage: amount,
      timeoutSeconds: amount,
      resultSizeLimitBytes: amount,
      maxLifetimeSeconds: amount,
      maxConcurrent: amount,
    }),
    'The limits that the agent runs under. One that is left out is not checked.',
  ),
  warnings: optional(strings, 'A part of each warning, audit-mode findings included. Default: not checked.'),
})
  .refine(
    ({ admitted, refusals }) => !admitted !== !refusals,
    'must have one of admitted and refusals; for an empty scope write "admitted: {}"',
  )
  .refine(
    ({ refusals, approvals, limits }) => !refusals || !(approvals ?? limits),
    'a refused request has no approvals or limits',
  );

const Case = Setting.extend({
  name: text(253).describe('What the case shows. Unique within its suite.'),
  expect: Expectation.describe('What admission must answer.'),
});

const Never = Selector.extend({
  name: labelValue.describe('Names the declaration in reports.'),
  unlessApproved: optional(z.boolean(), 'Accept a request that has to wait for approval. Default: false.'),
});

const suiteOf = <Cases extends z.ZodType>(cases: Cases) =>
  object({
    apiVersion: z.literal(API_VERSION),
    kind: z.literal(SUITE_KIND),
    metadata: object({ name: objectName }),
    spec: object({
      policies: optional(
        list(text(1024), 64),
        'Files and folders that the suite needs, relative to its own file.',
      ),
      defaults: optional(Setting, 'What every case starts from.'),
      never: optional(
        list(Never, 256),
        'What no request may be granted, written like deny rules. remit fuzz tries to reach it.',
      ),
      cases: cases.describe('The requests to decide.'),
    }),
  }).describe('Test cases for Remit policies. remit test reads it; it is never applied to a cluster.');

/** For editors. */
export const suiteJsonSchema = (): object =>
  z.toJSONSchema(suiteOf(list(Case, MAX_CASES).min(1)), {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
  });

export type Step = z.infer<typeof Step>;
export type Expectation = z.infer<typeof Expectation>;
export type Never = z.infer<typeof Never>;
type Setting = z.infer<typeof Setting>;

/** A request with all that surrounds it. */
export type Scenario = Setting & Required<Pick<Setting, 'namespace' | 'requester'>>;

export interface TestCase {
  name: string;
  path: Path;
  scenario: Scenario;
  expect: Expectation;
}

export interface Suite {
  name: string;
  policies: string[];
  never: Never[];
  cases: TestCase[];
}

export function parseSuite(document: unknown, defaultNamespace: string): Parsed<Suite> {
  // The limits on a document's size would stop at a few hundred cases, so each case is held to them alone.
  const spec = isRecord(document) && isRecord(document.spec) ? document.spec : {};
  const written: unknown[] = Array.isArray(spec.cases) ? spec.cases : [];
  const outline = written.length > 0 ? { ...(document as object), spec: { ...spec, cases: [] } } : document;
  const { value, problems: unreadable } = parse(suiteOf(z.array(z.unknown())), outline, []);
  if (!value) return { problems: unreadable };
  if (written.length === 0 || written.length > MAX_CASES)
    return { problems: [{ path: ['spec', 'cases'], message: `must have from 1 to ${MAX_CASES} cases` }] };

  const { policies = [], never = [], defaults = {} } = value.spec;
  // Compiling a schema pays only for many cases.
  const schema = written.length > 100 ? z.compile(Case) : Case;
  const problems: Problem[] = [];
  const cases = written.flatMap((entry, index): TestCase[] => {
    const path = ['spec', 'cases', index];
    const parsed = parse(schema, entry, path);
    problems.push(...(parsed.problems ?? []));
    if (!parsed.value) return [];
    const { name, expect, ...setting } = parsed.value;
    const { requester, namespace = defaultNamespace, ...rest } = over(defaults, setting);
    if (requester) return [{ name, path, expect, scenario: { namespace, requester, ...rest } }];
    problems.push({ path: [...path, 'requester'], message: 'is required, here or in spec.defaults' });
    return [];
  });
  for (const index of repeats(cases, ({ name }) => name))
    problems.push({ path: [...(cases[index]?.path ?? []), 'name'], message: 'is used twice; rename one' });
  return problems.length > 0
    ? { problems: problems.slice(0, 20) }
    : { value: { name: value.metadata.name, policies, never, cases } };
}

/** Every request starts from the default one. Any other field of a case replaces the default whole. */
function over(defaults: Setting, own: Setting): Setting {
  const filled = <T extends Step>(step: T): T => ({
    ...step,
    request: merged(defaults.request, step.request ?? {}),
  });
  const parents = own.parents ?? defaults.parents;
  return filled({ ...defaults, ...own, ...(parents && { parents: parents.map(filled) }) });
}

/** JSON Merge Patch (RFC 7386). */
function merged(base: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const fields = new Map(Object.entries(isRecord(base) ? base : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, merged(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}

const Complete = Setting.required({ namespace: true, requester: true });

export const isScenario = (value: unknown): value is Scenario => Complete.safeParse(value).success;
