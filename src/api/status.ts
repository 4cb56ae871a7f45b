import { z } from 'zod';
import type { ApprovalRequirement, Dropped, Lineage, Revoked, SpawnTerms } from './decision.ts';
import { object, opaque, optional } from './fields.ts';
import type { Manifest } from './manifest.ts';
import type { Environment } from './project.ts';
import { Protocol, WorkloadType, WorkspaceAccess } from './request.ts';

const time = z.iso.datetime();
const string = (description: string) => z.string().describe(description);
const strings = (description: string) => z.array(z.string()).describe(description);

export const Phase = z.enum([
  'Pending',
  'Admitted',
  'Materializing',
  'Running',
  'Completed',
  'Failed',
  'Cancelled',
]);

export const isFinal = (phase: Phase | undefined): boolean =>
  phase === 'Completed' || phase === 'Failed' || phase === 'Cancelled';

const ObjectRef = object({
  apiVersion: string('The API version of the object.'),
  kind: string('Its kind.'),
  name: string("Its name, in the request's namespace."),
});

const GeneratedRef = ObjectRef.extend({
  uid: optional(z.string(), 'Its uid, once it is known to exist. Cleanup deletes nothing that has another.'),
});

const Condition = object({
  type: string('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  reason: string('Why, in one word.'),
  message: string('Why, for people.'),
  lastTransitionTime: time.describe('When status last changed.'),
  observedGeneration: optional(z.int(), 'The generation that it was worked out for.'),
});

const observedGeneration = optional(z.int(), 'The generation that this status describes.');

const Admitted = object({
  at: time.describe('When the reconciler verified the stamp.'),
  by: string('What wrote this.'),
  effectiveRequester: string('The root of the lineage, for whom policy was evaluated, such as user:alice.'),
  effectiveSubject: object({
    type: z.enum(['Agent', 'User', 'ServiceAccount']).describe('ServiceAccount means a workflow.'),
    name: string('Its name.'),
  }).describe('Who made this request.'),
  parentAgentRef: optional(
    object({ namespace: string("The parent's namespace."), name: string("The parent's agent name.") }),
    'The agent that made this request, if one did.',
  ),
  admittedCapabilities: strings('The capabilities in its tokens.'),
  admittedCredentials: strings('The Secrets that it can read.'),
  admittedEgress: strings('The hosts that the proxy opens.'),
  admittedSkills: strings('The skills that are mounted.'),
  admittedModel: optional(z.string(), 'The model route, if any.'),
  admittedWorkspace: optional(z.string(), 'The claim at /workspace, if any.'),
  admittedWorkspaceAccess: WorkspaceAccess.describe('How the workspace is mounted.'),
  dropped: z
    .array(opaque<Dropped>())
    .describe('What was asked for and not admitted, with tier, policy and rule.'),
  manifest: opaque<Manifest>().describe('The whole workload. Nothing else is used to create it.'),
  lineage: opaque<Lineage>().describe("The root's identity, the ancestors and the parent's session."),
  approvals: z
    .array(opaque<ApprovalRequirement>())
    .describe('The approvals needed before anything is created.'),
  spawn: optional(opaque<SpawnTerms>(), "The caps and result rules that apply to a parent's child."),
  metadata: opaque<Record<'labels' | 'annotations', Record<string, string>>>().describe(
    'The labels and annotations at admission. Policy goes on seeing these, so that editing them dodges no rule.',
  ),
  sessionState: opaque().describe("The parent's session.state at admission."),
  template: optional(opaque<Environment>(), 'The environment as it was at admission.'),
  specDigest: string('The digest of the spec, less cancellation.'),
  decisionDigest: string('The digest of the manifest, to which approvals are bound.'),
  policies: z.record(z.string(), z.string()).describe('The digest of each policy that applied.'),
  failedRules: optional(z.array(z.string()), 'The rules that allowed nothing, because a condition failed.'),
});

export const RequestStatus = object({
  phase: optional(Phase, 'Where the request is in its life.'),
  reason: optional(z.string(), 'Why it failed, ended or is waiting, in one word.'),
  message: optional(z.string(), 'The same, for people.'),
  observedGeneration,
  finishedAt: optional(time, 'When it ended. cleanup.ttlSecondsAfterFinished counts from here.'),
  admitted: optional(
    Admitted,
    "What was allowed: the only source of the agent's authority. It never changes.",
  ),
  revoked: optional(
    z.array(opaque<Revoked>()),
    'What was admitted and is no longer allowed, with tier, policy and rule.',
  ),
  generatedAgent: optional(
    object({
      name: string('The name of the workload, and of the agent as a parent.'),
      namespace: string('Its namespace.'),
      workloadType: WorkloadType.describe('What runs it.'),
      workloadRef: optional(ObjectRef, 'The Deployment, Job or Sandbox.'),
      serviceRef: optional(ObjectRef, 'Its Service. A Job has none.'),
      agentRuntimeRef: optional(ObjectRef, 'Its AgentRuntime, where Rossoctl is installed.'),
      routeRef: optional(ObjectRef, 'Its HTTPRoute, if one was asked for.'),
      proxyPasswordDigest: optional(
        z.string(),
        'The SHA-256, in hex, of the password that it shows the egress proxy.',
      ),
    }),
    'The agent that was made.',
  ),
  materialization: optional(
    object({
      phase: z
        .enum(['Pending', 'BuildRunning', 'Materialized', 'Failed', 'PartiallyCreated'])
        .describe('Whether the objects exist.'),
      startedAt: optional(time, 'When their creation began. Timeouts count from here.'),
      buildRef: optional(ObjectRef, 'Never set, since builds from source are refused.'),
      buildRunRef: optional(ObjectRef, 'Never set, since builds from source are refused.'),
      generatedResources: optional(z.array(GeneratedRef), 'Every object made for this request.'),
      cleanup: optional(
        object({
          attempted: z.boolean().describe('Whether cleanup has run.'),
          cleanedUpResources: z.array(ObjectRef).describe('What was deleted.'),
          preservedResources: z.array(ObjectRef).describe('What was kept.'),
          errors: strings('What could not be deleted, and why.'),
        }),
        'The report of cleanup.',
      ),
    }),
    "The state of the agent's objects.",
  ),
  execution: optional(
    object({
      phase: z
        .enum([
          'NotRequested',
          'Pending',
          'Invoking',
          'Running',
          'Completed',
          'Failed',
          'Cancelled',
          'TimedOut',
        ])
        .describe('The state of the task.'),
      startedAt: optional(time, 'When it was first invoked.'),
      completedAt: optional(time, 'When it ended.'),
      duration: optional(z.string(), 'The time between the two, such as 1m12s.'),
      invocationProtocol: optional(Protocol, 'How it was invoked.'),
      attempts: optional(z.int(), 'How often it has been started.'),
      taskId: optional(z.string(), 'The A2A task, by which a restarted reconciler resumes.'),
      error: optional(z.string(), 'Why it failed.'),
    }),
    'The run of the task.',
  ),
  result: optional(
    object({
      summary: optional(z.string(), 'A short form of the answer.'),
      content: optional(z.string(), 'The answer, up to execution.resultSizeLimitBytes.'),
      truncated: z.boolean().describe('Whether content is less than the whole answer.'),
    }),
    "The agent's answer. It is the agent's own text: do not trust it.",
  ),
  artifactRef: optional(
    object({
      kind: z.enum(['ConfigMap', 'Secret', 'PVC']).describe('What holds it.'),
      name: string("That object's name, in the request's namespace."),
      key: string('The key in a ConfigMap or Secret, or the path in a claim.'),
    }),
    'Where a large or sensitive answer is.',
  ),
  observedMissingCapabilities: optional(
    z.array(z.string()),
    'Capabilities and hosts that the agent lacked. Ask again with them.',
  ),
  conditions: optional(z.array(Condition), 'The same state, for kubectl wait.'),
}).describe('Written by the reconciler alone.');

/** The status of policies and projects. */
export const ReadyStatus = object({
  observedGeneration,
  conditions: optional(z.array(Condition), 'Ready is true when the object is valid and in use.'),
}).describe('Written by the reconciler.');

export type Phase = z.infer<typeof Phase>;
export type ObjectRef = z.infer<typeof ObjectRef>;
export type GeneratedRef = z.infer<typeof GeneratedRef>;
export type Condition = z.infer<typeof Condition>;
export type Admitted = z.infer<typeof Admitted>;
export type RequestStatus = z.infer<typeof RequestStatus>;
export type CleanupReport = NonNullable<NonNullable<RequestStatus['materialization']>['cleanup']>;
