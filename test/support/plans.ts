import { agentName, type Manifest } from '../../src/api/manifest.ts';
import type { Metadata } from '../../src/api/resources.ts';
import { materialize } from '../../src/materialize/materialize.ts';
import type { Input, Plan } from '../../src/materialize/plan.ts';

export const UID = '0b9d6c1e-3f1a-4c57-9a52-6f0d2f7e8a11';
export const PROXY_PASSWORD = 'c0ffee5ecretc0ffee';

/** A standalone agent that holds nothing. */
export const BARE: Manifest = {
  name: 'review',
  namespace: 'team1',
  requester: 'user:alice',
  mode: 'standalone',
  workloadType: 'deployment',
  protocol: 'a2a',
  image: 'ghcr.io/example/reviewer:1',
  acpPath: '/acp',
  ports: [{ name: 'http', port: 8080, targetPort: 8000, protocol: 'TCP' }],
  env: [],
  scope: {
    capabilities: [],
    credentials: [],
    egress: [],
    skills: [],
    model: null,
    workspace: null,
    workspaceAccess: 'none',
  },
  features: [],
  configMaps: [],
  audiences: [],
  network: { deniedRanges: [], internal: [] },
  createRoute: false,
  requests: { cpu: '100m', memory: '256Mi' },
  limits: { cpu: '500m', memory: '1Gi', timeoutSeconds: 900, resultSizeLimitBytes: 65_536 },
  cleanup: { policy: 'retain' },
};

export const TASK = { hash: 'sha256:1', configMaps: [], retries: 0, sensitive: false };

export const JOB = {
  mode: 'subagent',
  workloadType: 'job',
  protocol: 'exec',
  task: TASK,
} satisfies Partial<Manifest>;

export const LAUNCH = {
  organization: 'acme',
  project: 'search',
  environment: 'reindex',
  agent: 'indexer',
  catalog: 'core',
  revision: '9fceb02d0ae598e95dc970b74767f19372d61af8',
  harness: 'claude',
  profile: 'fast',
  subagents: ['summarizer'],
};

/** One of everything that a pod can be given. */
export const EQUIPPED = {
  framework: 'LangGraph',
  imagePullSecret: 'registry',
  command: ['agent'],
  args: ['--port=$(PORT)'],
  env: [
    { name: 'LEVEL', value: 'debug' },
    { name: 'TOKEN', valueFrom: { secretKeyRef: { name: 'github.token', key: 'token' } } },
  ],
  scope: {
    capabilities: ['github.pr.read'],
    credentials: ['github.token'],
    egress: ['api.github.com'],
    skills: ['remote', 'security-review'],
    model: 'coder',
    workspace: 'repo',
    workspaceAccess: 'readOnly',
  },
  features: ['command', 'externalSkills'],
  modelRoute: {
    name: 'coder',
    baseUrl: 'https://llm.example.com/v1',
    model: 'coder-1',
    apiKeySecret: { name: 'llm', key: 'key' },
  },
  limits: { ...BARE.limits, storage: '2Gi' },
} satisfies Partial<Manifest>;

export const SKILLS: Metadata[] = [
  { name: 'security-review', labels: { 'rossoctl.io/type': 'skill' } },
  {
    name: 'remote',
    labels: { 'rossoctl.io/type': 'skill', 'rossoctl.io/source': 'external' },
    annotations: { 'rossoctl.io/registry-url': 'https://skills.example.com/remote.tar.gz' },
  },
];

export function attempt(changes: Partial<Manifest>, input: Partial<Input> = {}) {
  const manifest = { ...BARE, ...changes };
  return materialize({
    manifest,
    name: agentName(manifest, input.uid ?? UID),
    uid: UID,
    proxyPassword: PROXY_PASSWORD,
    task: { prompt: 'Review the change.' },
    skills: SKILLS,
    settings: { served: { sandbox: 'v1alpha1', agentRuntime: true, httpRoute: true } },
    ...input,
  });
}

export function planFor(changes: Partial<Manifest>, input?: Partial<Input>): Plan {
  const plan = attempt(changes, input);
  if ('failure' in plan) throw new Error(plan.failure.message);
  return plan;
}
