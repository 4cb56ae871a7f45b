import { z } from 'zod';
import { integer, labelValue, list, object, objectName, opaque, optional, quantity, text } from './fields.ts';
import { SecretKeyRef, WorkspaceAccess } from './request.ts';

export const Feature = z.enum(['route', 'command', 'authBridge', 'externalSkills', 'sharedServiceAccount']);

const expression = text(16_384);
const patterns = (what: string) =>
  optional(list(text(512), 512), `${what} "*" stands for any run of characters.`);
const name = labelValue.describe('Names the rule in warnings, refusals and tests. Unique within its list.');
const message = optional(text(512), 'Shown to the requester when the rule takes effect.');

/** What a parent can hold and pass on. Images and features are judged by policy alone. */
const delegable = {
  capabilities: patterns('Capabilities.'),
  credentials: patterns('Secrets, whether mounted or named by envVars.'),
  egress: optional(
    list(text(260), 512),
    'Each a host[:port], "*", "*.domain", IP address or CIDR. No port means 443, but in deny and approvals every port.',
  ),
  skills: patterns('Skills.'),
  models: patterns('Model routes.'),
  workspaces: patterns('PersistentVolumeClaims to use as a workspace.'),
  workspaceAccess: optional(
    WorkspaceAccess,
    'This level and below; in deny and approvals, this level and above.',
  ),
  configMaps: patterns('ConfigMaps named by envVars or task.context.'),
  imagePullSecrets: patterns('Secrets to pull the image with.'),
  audiences: patterns('Audiences of outboundRoutes.'),
};

const conditions = {
  when: optional(expression, 'CEL, evaluated once per request: whether this applies. Default: always.'),
  where: optional(
    expression,
    'CEL, evaluated for each item that a pattern matched, as `item`. Default: all of them.',
  ),
};

export const Selector = object({
  images: patterns('Images. A pattern without tag or digest covers all of them.'),
  features: optional(list(Feature, 16), 'Features.'),
  ...delegable,
  ...conditions,
});

const Holdings = object({ ...delegable, ...conditions });

const approval = {
  approverGroups: optional(
    list(text(253), 32),
    'Each approver must be in one of these. Default: anyone with the verb approve.',
  ),
  deadlineSeconds: optional(
    integer(1),
    'How long the request waits for approval before it fails. Default: 3600.',
  ),
};

const Limits = object({
  timeoutSeconds: optional(integer(1), 'The longest that a task may run.'),
  resultSizeLimitBytes: optional(integer(0), 'The most that status.result may hold.'),
  cpu: optional(quantity, 'The most CPU.'),
  memory: optional(quantity, 'The most memory.'),
  storage: optional(quantity, 'The largest persistent storage.'),
  maxLifetimeSeconds: optional(integer(1), 'The time after which any agent is stopped.'),
  maxConcurrent: optional(
    integer(1),
    'How many agents run at once in a namespace. The rest wait in a queue.',
  ),
});

const SpawnRule = object({
  name,
  parents: list(text(253), 512)
    .min(1)
    .describe('Patterns on the first agent of a lineage: its ServiceAccount, or dyn-… if it is dynamic.'),
  holds: optional(Holdings, 'What the parent holds. If no rule says, a static parent holds nothing.'),
  pool: optional(Holdings, 'What it may pass on, within holds. Default: all that it holds.'),
  resultSchema: optional(opaque(), "A JSON Schema that a child's result must meet. Default: any result."),
  onComplete: optional(
    list(
      object({
        key: text(63)
          .regex(/^[A-Za-z][-\w.]*$/, 'must be a letter, then letters, digits, "-", "_" and "."')
          .describe('The key in session.state.'),
        value: z
          .unknown()
          .refine(
            (value) => value !== undefined && value !== null && JSON.stringify(value).length <= 256,
            'must be a JSON value of at most 256 characters',
          )
          .describe('Any small JSON value.'),
      }),
      16,
    ),
    "Written to the parent's session.state when a child truly completes.",
  ),
  maxCreationsPerSession: optional(integer(0), 'Children per session. Platform default: 3.'),
  maxCreationsPerHour: optional(
    integer(0),
    'Children per parent in any hour, whatever the session. Platform default: 60.',
  ),
  maxConcurrent: optional(integer(0), 'Unfinished children per parent. Platform default: 10.'),
  maxDepth: optional(
    integer(1, 16),
    'Generations below the first agent. Platform default: 1, so children cannot spawn.',
  ),
  approval: optional(
    object({
      count: optional(integer(0, 16), 'How many people must approve; 0 turns it off. Default: 1.'),
      ...approval,
    }),
    'The approval that each child needs. Platform default: one approver.',
  ),
});

export const ModelRoute = object({
  name: labelValue.describe('What a request names in agent.modelRef.'),
  baseUrl: text(2048)
    .refine(
      (url) => /^https?:\/\/[^@?#\s]+$/.test(url) && URL.canParse(url),
      'must be an http or https URL without credentials or query',
    )
    .describe('Becomes LLM_API_BASE. Its host is opened to the agent.'),
  model: optional(text(253), 'Becomes LLM_MODEL.'),
  apiKeySecret: optional(SecretKeyRef, 'Becomes LLM_API_KEY and OPENAI_API_KEY.'),
});

const shared = {
  enforcement: optional(
    z.enum(['enforce', 'audit']),
    'enforce (default), or audit: change nothing, and report what enforcing this policy would change.',
  ),
  replaces: optional(objectName, 'With audit: report as if this policy stood in for the named one.'),
  match: optional(expression, 'CEL: whether this policy applies to a request. Default: always.'),
  variables: optional(
    list(
      object({
        name: text(63)
          .regex(/^[A-Za-z_]\w*$/, 'must be a CEL identifier')
          .describe('Later expressions read it as variables.NAME.'),
        expression: expression.describe('CEL, evaluated at most once per request.'),
      }),
      64,
    ),
    'Named CEL values, for the expressions of this policy.',
  ),
  allow: optional(
    list(Selector.extend({ name }), 256),
    'What this tier allows. An omitted list allows nothing.',
  ),
  deny: optional(
    list(Selector.extend({ name, message }), 256),
    'What this tier never allows, whatever an allow rule says.',
  ),
  require: optional(
    list(object({ name, expression: expression.describe('CEL that must be true.'), message }), 256),
    'Conditions without which a request is refused.',
  ),
  approvals: optional(
    list(
      Selector.extend({
        name,
        message,
        count: optional(integer(1, 16), 'How many people must approve. Default: 1.'),
        ...approval,
      }),
      64,
    ),
    'Admitted items that people must approve before anything is created.',
  ),
  limits: optional(Limits, 'The lowest limit of all policies wins. A stated value above it is refused.'),
  spawns: optional(list(SpawnRule, 256), 'Which agents may create subagents. Both tiers must name a parent.'),
};

export const NamespacePolicySpec = object(shared).describe(
  'What agents of this namespace may hold, within the platform policy.',
);

export const PlatformPolicySpec = object({
  ...shared,
  namespacePolicy: optional(
    z.enum(['required', 'optional']),
    'optional: a namespace with no AgentPolicy at all gets what the platform allows. Default: required.',
  ),
  workflows: optional(
    list(text(317), 512),
    'NAMESPACE/NAME patterns of ServiceAccounts that act on their own, not as agents.',
  ),
  modelRoutes: optional(list(ModelRoute, 256), 'The models that requests can name.'),
}).describe('What agents of any namespace may hold.');

/** A namespace policy's spec is this without the last three fields. */
export type PolicySpec = z.infer<typeof PlatformPolicySpec>;
export type Selector = z.infer<typeof Selector>;
export type Feature = z.infer<typeof Feature>;
export type Limits = z.infer<typeof Limits>;
export type SpawnRule = z.infer<typeof SpawnRule>;
export type ModelRoute = z.infer<typeof ModelRoute>;
