import type { z } from 'zod';
import { digest, sha256 } from './digest.ts';
import { sortedSet } from './lists.ts';
import { AGENT_HASH, GENERATED_PREFIX, LINEAGE_LABEL } from './names.ts';
import type { Feature, ModelRoute } from './policy.ts';
import type {
  Cleanup,
  EnvVar,
  Materialization,
  Mode,
  Protocol,
  WorkloadType,
  WorkspaceAccess,
} from './request.ts';

/** What an agent holds. The lists are canonical, sorted and without repeats. */
export interface Scope {
  capabilities: string[];
  credentials: string[];
  egress: string[];
  /** Each is also the name of the skill's ConfigMap. */
  skills: string[];
  model: string | null;
  workspace: string | null;
  workspaceAccess: WorkspaceAccess;
}

/** What the egress proxy checks after it has resolved an admitted host. Entries are spelt as in policies. */
export interface Network {
  /** Addresses and ranges that a `deny` rule names. */
  deniedRanges: string[];
  /** Services, addresses and ranges that the platform names outright. Other internal addresses stay closed. */
  internal: string[];
}

/** The catalog entry that a Job runs, and the environment that it came from, if any. */
export interface Launch {
  organization: string;
  project: string;
  environment?: string;
  agent: string;
  catalog: string;
  revision: string;
  harness?: string;
  profile?: string;
  subagents: string[];
  /** Runs of this environment at once, in the namespace. */
  maxConcurrent?: number;
}

type Settings = z.infer<typeof Materialization>;

/** All that is needed to run an agent, with every default filled in. Only `decide()` makes one. */
export interface Manifest {
  /** Of the request. */
  name: string;
  namespace: string;
  /** As in the `requester-ref` annotation. */
  requester: string;
  /** `run` is the parent's request, or the session of a static parent. */
  parent?: { name: string; session: string; run: string };
  launch?: Launch;

  mode: Mode;
  workloadType: WorkloadType;
  protocol: Protocol;
  framework?: string;
  image: string;
  imagePullSecret?: string;
  command?: string[];
  args?: string[];
  execCommand?: string[];
  acpPath: string;
  /** At least one; the first is the one called. */
  ports: { name: string; port: number; targetPort: number; protocol: 'TCP' | 'UDP' | 'SCTP' }[];
  /** Without the names that Remit sets. */
  env: EnvVar[];
  /** Set only under `serviceAccount: parent`: the account to run as, instead of one of its own. */
  sharedServiceAccount?: string;

  scope: Scope;
  /** `externalSkills` is here whenever policy allows it and there are skills: only their ConfigMaps say which are external. */
  features: Feature[];
  /** Every ConfigMap that `env` or the task names. */
  configMaps: string[];
  audiences: string[];
  modelRoute?: ModelRoute;
  network: Network;

  createRoute: boolean;
  /** Absent where AuthBridge is off or cannot be injected. */
  authBridge?: Pick<Settings, 'authBridgeMode' | 'mtlsMode' | 'spireEnabled' | 'outboundRoutes'>;
  requests: { cpu: string; memory: string };
  limits: {
    cpu: string;
    memory: string;
    /** The size of the agent's own claim. Absent: it has none. */
    storage?: string;
    timeoutSeconds: number;
    resultSizeLimitBytes: number;
    maxLifetimeSeconds?: number;
    /** Agents at once in the namespace. */
    maxConcurrent?: number;
  };
  /** Present when the agent is to be invoked. The task itself stays in the spec, and `hash` is its digest. */
  task?: { hash: string; configMaps: string[]; retries: number; sensitive: boolean };
  cleanup: z.infer<typeof Cleanup> & Required<Pick<z.infer<typeof Cleanup>, 'policy'>>;
}

/** A task as plain data. Whoever passes it has checked it against `manifest.task.hash`. */
export interface TaskInput {
  prompt: string;
  context?: Record<string, unknown>;
  /** The parent's `session.state`. */
  state?: Record<string, unknown>;
  /** JSON Schemas, all of which the result must meet. */
  resultSchemas?: Record<string, unknown>[];
}

const SET_BY_REMIT =
  /^(REMIT_.*|(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy|NODE_USE_ENV_PROXY|PORT|HOST|AGENT_ENDPOINT|SKILL_FOLDERS)$/;
const SET_FOR_A_MODEL = /^(LLM_(API_BASE|MODEL|API_KEY)|OPENAI_API_KEY)$/;

/** Whether `envVars` is barred from setting this variable. */
export const isReservedVariable = (name: string, hasModel: boolean): boolean =>
  SET_BY_REMIT.test(name) || (hasModel && SET_FOR_A_MODEL.test(name));

/**
 * `dyn-<request>-<hash>`. Kubernetes cuts a pod's name prefix at 58 characters, and a Deployment adds 12 to ours:
 * within 46, every pod's name still starts with its agent's, which is how a pod is recognised.
 */
export function agentName(manifest: Manifest, uid: string): string {
  const stem = manifest.name.replaceAll('.', '-').slice(0, 35).replace(/-+$/, '');
  const [hash] = AGENT_HASH.exec(`${sha256(`${uid} ${digest(manifest)}`)}0`) ?? [];
  return `${GENERATED_PREFIX}${stem}-${String(hash)}`;
}

/** `text` if it can be a label value; otherwise its start and a hash, so that different texts stay different. */
export function toLabelValue(text: string): string {
  if (text.length <= 63 && /^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/.test(text)) return text;
  const start = text
    .slice(0, 52)
    .replace(/[^-\w.]/g, '-')
    .replace(/^[-_.]+/, '');
  return `${start}${start && '-'}${sha256(text).slice(0, 10)}`;
}

/** The labels that find a request, and what was made for it, by parent, project or environment. */
export function lineageLabels({ namespace, parent, launch }: Manifest): Record<string, string> {
  const values = {
    [LINEAGE_LABEL.parentAgent]: parent?.name,
    [LINEAGE_LABEL.parentNamespace]: parent && namespace,
    [LINEAGE_LABEL.parentRun]: parent?.run,
    [LINEAGE_LABEL.organization]: launch?.organization,
    [LINEAGE_LABEL.project]: launch?.project,
    [LINEAGE_LABEL.environment]: launch?.environment,
    [LINEAGE_LABEL.agent]: launch?.agent,
  };
  const labels: Record<string, string> = {};
  for (const [key, value] of Object.entries(values))
    if (value !== undefined) labels[key] = toLabelValue(value);
  return labels;
}

/** Every Secret that the agent's pod can reach, the model's key included. */
export function reachableSecrets({ scope, modelRoute, imagePullSecret }: Manifest): string[] {
  const names = [...scope.credentials, modelRoute?.apiKeySecret?.name, imagePullSecret];
  return sortedSet(names.filter((name) => name !== undefined));
}
