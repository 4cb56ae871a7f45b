import { z } from 'zod';
import {
  dataKey,
  integer,
  labelValue,
  list,
  literal,
  object,
  objectName,
  opaque,
  optional,
  quantity,
  text,
} from './fields.ts';
import type { KubeObject, Metadata } from './resources.ts';
import type { RequestStatus } from './status.ts';

export const Mode = z.enum(['standalone', 'subagent']);
export const WorkloadType = z.enum(['deployment', 'job', 'sandbox']);
export const Protocol = z.enum(['a2a', 'acp', 'exec']);
export const WorkspaceAccess = z.enum(['none', 'readOnly', 'readWrite']);
export const RequesterType = z.enum(['user', 'workflow', 'agent']);

const keyRef = (kind: string) =>
  object({
    name: objectName.describe(`The ${kind}, in the request's namespace.`),
    key: dataKey.describe('The key whose value is used.'),
  });
export const SecretKeyRef = keyRef('Secret');

export const EnvVar = object({
  name: text(253)
    .regex(/^[A-Za-z_][A-Za-z0-9_]*$/, 'must be letters, digits and "_", and not start with a digit')
    .describe('The name of the variable. It cannot override one that Remit sets.'),
  value: optional(z.string().max(32_768), 'A literal value. Never put a secret here: use valueFrom.'),
  valueFrom: optional(
    object({
      secretKeyRef: optional(SecretKeyRef, 'A key of a Secret that policy allows under credentials.'),
      configMapKeyRef: optional(
        keyRef('ConfigMap'),
        'A key of a ConfigMap that policy allows under configMaps.',
      ),
    }).refine((from) => Object.keys(from).length === 1, 'must have one of secretKeyRef and configMapKeyRef'),
    'Where the value comes from, instead of a literal.',
  ),
}).refine(
  ({ value, valueFrom }) => (value === undefined) !== (valueFrom === undefined),
  'must have one of value and valueFrom',
);

const amounts = (cpu: string, memory: string) =>
  object({
    cpu: optional(quantity, `CPU. Default: ${cpu}, capped by policy.`),
    memory: optional(quantity, `Memory. Default: ${memory}, capped by policy.`),
  });

const ServicePort = object({
  name: optional(text(15).regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/), 'The name of the port. Default: http.'),
  port: optional(integer(1, 65_535), 'The port of the Service. Default: 8080.'),
  targetPort: optional(integer(1, 65_535), 'The port that the agent listens on. Default: 8000.'),
  protocol: optional(z.enum(['TCP', 'UDP', 'SCTP']), 'Default: TCP.'),
});

const Words = list(z.string().max(32_768), 64);

export const Agent = object({
  workloadType: optional(WorkloadType, 'What runs the agent. Default: deployment.'),
  deploymentMethod: optional(z.enum(['image', 'source']), 'Only image, the default, is supported.'),
  image: optional(
    object({
      containerImage: text(512).describe('The image reference, which policy must allow under images.'),
      imagePullSecret: optional(objectName, 'A Secret that policy allows under imagePullSecrets.'),
    }),
    'The image to run. Required unless the request names an environment.',
  ),
  source: optional(
    object({
      gitUrl: optional(text(2048), 'The repository to build.'),
      gitRef: optional(text(253), 'The branch or tag to build.'),
      contextDir: optional(text(1024), 'The folder to build.'),
      dockerfilePath: optional(text(1024), 'The Dockerfile to build.'),
    }),
    'Inputs of a build from source, which is not supported: build the image first.',
  ),
  protocol: optional(
    Protocol,
    'How the agent is called. A deployment takes a2a (default) or acp, a job exec (default) or a2a, and a sandbox a2a (default), acp or exec.',
  ),
  framework: optional(labelValue, 'A label for people, such as LangGraph. It grants nothing.'),
  slug: optional(labelValue, "For a job: an agent from the catalogs of one of the requester's projects."),
  servicePorts: optional(
    list(ServicePort, 16),
    'Ports of the Service; the first is the one called. Default: 8080 to 8000.',
  ),
  envVars: optional(list(EnvVar, 256), 'Environment variables of the agent.'),
  skills: optional(
    list(
      text(253)
        .regex(/^[^*]*$/, 'must be a name; only policies hold patterns')
        .refine(
          (name) => /[a-z0-9]/i.test(name),
          'must hold a letter from a to z or a digit, to name its ConfigMap',
        ),
      64,
    ),
    'Skills to mount under /app/skills. Narrowed by policy.',
  ),
  modelRef: optional(literal(253), 'A model route of the platform policy. Narrowed by policy.'),
  resources: optional(
    object({
      requests: optional(amounts('100m', '256Mi'), 'What the scheduler reserves.'),
      limits: optional(amounts('500m', '1Gi'), 'The most that the agent may use.'),
    }),
    'Compute resources. A value above the limit in policy is refused.',
  ),
  command: optional(Words, "Replaces the image's entrypoint. Needs the feature command."),
  args: optional(Words, "Replaces the image's arguments. Needs the feature command."),
  execCommand: optional(Words, 'What a sandbox runs for a task over exec. Needs the feature command.'),
  acpPath: optional(
    text(253).regex(/^\/[-\w.~/]*$/, 'must be a URL path'),
    'The path of the ACP WebSocket. Default: /acp.',
  ),
});

export const Task = object({
  prompt: z.string().min(1).describe('What the agent is to do. It never appears in a pod spec or a log.'),
  context: optional(
    object({
      inline: optional(opaque(), 'Small structured input, handed over as JSON.'),
      configMapRefs: optional(
        list(object({ name: objectName.describe("A ConfigMap in the request's namespace.") }), 32),
        'ConfigMaps to mount, which policy must allow under configMaps.',
      ),
      packageRefs: optional(list(z.unknown(), 32), 'Not supported: a request that lists any is refused.'),
    }),
    'Input that goes with the prompt.',
  ),
});

export const Delegation = object({
  requestedCapabilities: optional(list(literal(128), 256), 'Capabilities, such as github.pr.read.'),
  requestedCredentials: optional(list(objectName, 64), 'Secrets to mount under /var/run/remit/credentials.'),
  requestedEgress: optional(list(literal(260), 256), 'Hosts to reach, each host[:port]. No port means 443.'),
  workspace: optional(
    objectName,
    "A PersistentVolumeClaim to mount at /workspace. Default for a child: its parent's.",
  ),
  workspaceAccess: optional(WorkspaceAccess, 'How the workspace is mounted. Default: none.'),
  strict: optional(z.boolean(), 'Refuse the request if anything would be dropped. Default: false.'),
});

const OutboundRoute = object({
  host: text(253).describe('The host, or glob of hosts, whose calls get an exchanged token.'),
  target_audience: literal(253).describe(
    'The audience of that token, which policy must allow under audiences.',
  ),
  token_scopes: optional(text(1024), "Has no effect: Rossoctl's per-agent routes have no scopes."),
});

export const Materialization = object({
  createRoute: optional(
    z.boolean(),
    'Expose a standalone deployment through an HTTPRoute. Needs the feature route.',
  ),
  authBridgeEnabled: optional(
    z.boolean(),
    'Let Rossoctl inject AuthBridge. Needs the feature authBridge. Default: false.',
  ),
  authBridgeMode: optional(
    z.enum(['proxy-sidecar', 'envoy-sidecar', 'lite', 'waypoint']),
    "Default: the namespace's mode.",
  ),
  mtlsMode: optional(
    z.enum(['disabled', 'permissive', 'strict']),
    "AuthBridge's mTLS mode. Default: the namespace's.",
  ),
  spireEnabled: optional(z.boolean(), 'Give AuthBridge a SPIRE identity. Default: false.'),
  outboundRoutes: optional(list(OutboundRoute, 32), 'Token exchange by AuthBridge. It opens no host.'),
  defaultOutboundPolicy: optional(
    z.enum(['passthrough', 'exchange']),
    'Has no effect: Rossoctl sets it for a whole namespace.',
  ),
  persistentStorage: optional(
    object({
      enabled: optional(z.boolean(), 'Default: false.'),
      size: optional(quantity, 'Default: 1Gi, capped by policy.'),
    }),
    'A claim of its own at /shared, which lasts as long as the workload.',
  ),
});

export const Retries = integer(0, 10);

const Execution = object({
  mode: optional(
    z.enum(['wait', 'background']),
    'Whether spawn_subagent waits for the result. Default: wait.',
  ),
  timeoutSeconds: optional(
    integer(1),
    'The time from materialization to result. Default: 900, capped by policy.',
  ),
  resultSizeLimitBytes: optional(
    integer(0),
    'The most that status.result holds. Default: 65536, capped by policy.',
  ),
  retries: optional(
    Retries,
    'How often a failed task may start again. Default: 0, so that it starts at most once.',
  ),
  sensitive: optional(z.boolean(), 'Put the result in a Secret and nothing of it in status. Default: false.'),
});

export const Cleanup = object({
  policy: optional(
    z.enum(['retain', 'deleteOnCompletion', 'deleteOnFailure']),
    'When generated objects are deleted. Default: retain for standalone, deleteOnCompletion for subagent.',
  ),
  ttlSecondsAfterFinished: optional(
    integer(0),
    'Delete the finished request after this time, if its name was generated.',
  ),
});

export const Cancellation = object({
  requested: optional(z.boolean(), 'Set to true to stop the agent and its descendants. It then stays true.'),
  reason: optional(z.string().max(1024), 'Why, for the record.'),
});

export const RequestSpec = object({
  mode: optional(
    Mode,
    'standalone (default) creates an agent. subagent runs a task in one and keeps the result.',
  ),
  requester: optional(
    object({
      type: optional(RequesterType, 'What kind of caller it was.'),
      subject: optional(z.string().max(2048), "The caller's Kubernetes username."),
    }),
    'Who asked. Admission sets it from the authenticated caller, replacing any claim.',
  ),
  parent: optional(
    object({
      agentRef: optional(
        object({
          name: objectName.describe("The parent's ServiceAccount, or its generated name if it is dynamic."),
        }),
        "The parent, in the request's namespace.",
      ),
      sessionRef: optional(text(253), "The parent's session, derived from its token."),
    }),
    "The agent that asked. Admission believes it only from that agent's own credentials or from the gateway.",
  ),
  environment: optional(
    text(191).regex(/^[^/]+\/[^/]+\/[^/]+$/, 'must be ORGANIZATION/PROJECT/ENVIRONMENT'),
    'A template of an AgentProject, as ORGANIZATION/PROJECT/ENVIRONMENT, which supplies all but the task.',
  ),
  task: optional(
    Task,
    'The work to do. Required for a subagent; a standalone agent runs it only if execution is set too.',
  ),
  agent: optional(Agent, 'The agent to run. Required unless the request names an environment.'),
  delegation: optional(
    Delegation,
    'What the agent asks to hold. It gets the part that policy and its parent allow.',
  ),
  materialization: optional(Materialization, 'Routes, AuthBridge and storage. Default: none of them.'),
  execution: optional(Execution, 'How the task is run.'),
  cleanup: optional(Cleanup, 'What happens to generated objects, and to the request, at the end.'),
  cancellation: optional(Cancellation, 'The only part of the spec that may change after creation.'),
}).describe('What is asked for. It grants nothing: status.admitted says what the agent holds.');

export type RequestSpec = z.infer<typeof RequestSpec>;
export type Mode = z.infer<typeof Mode>;
export type WorkloadType = z.infer<typeof WorkloadType>;
export type Protocol = z.infer<typeof Protocol>;
export type WorkspaceAccess = z.infer<typeof WorkspaceAccess>;
export type EnvVar = z.infer<typeof EnvVar>;
export type Task = z.infer<typeof Task>;

/** A request as the API server stores it. Without the webhooks, its spec has passed only the CRD's schema. */
export interface StoredRequest extends KubeObject {
  metadata: Metadata & { namespace: string; uid: string; resourceVersion: string; creationTimestamp: string };
  spec: RequestSpec;
  status?: RequestStatus;
}
