import type { PolicySpec } from '../../src/api/policy.ts';
import type { RequestSpec, StoredRequest } from '../../src/api/request.ts';
import { platformPolicies, requests, secrets } from '../../src/api/resources.ts';
import type { RequestStatus } from '../../src/api/status.ts';
import { componentUser, DEFAULT_SYSTEM_NAMESPACE } from '../../src/api/names.ts';
import { until } from '../../src/dev/until.ts';
import type { KubeObject } from '../../src/api/resources.ts';
import { PROXY_PASSWORD_KEY } from '../../src/materialize/layout.ts';
import type { TestCluster } from './cluster.ts';
import { parentAt } from './mcp.ts';

export const IMAGE = 'ghcr.io/example/worker:1';

/** The input of a spawn that does not wait. */
export const BACKGROUND = {
  task: { prompt: 'Work.' },
  agent: { workloadType: 'job', image: IMAGE },
  execution: { mode: 'background' },
};

type SpawnRule = NonNullable<PolicySpec['spawns']>[number];

const EVERYTHING = { capabilities: ['*'], credentials: ['*'], egress: ['*'], skills: ['*'], models: ['*'] };

/** Teams and their agents, in a cluster where pods never start. A test plays the part of the pod. */
export function agentsIn(cluster: TestCluster) {
  const { admin } = cluster;
  const reconciler = cluster.as(componentUser('reconciler', DEFAULT_SYSTEM_NAMESPACE));

  const read = (namespace: string, name: string) => admin.get<StoredRequest>(requests, { namespace, name });

  /** A namespace whose agents `planner`, `rival` and `dyn-*` may spawn, without approval unless `spawn` says so. */
  async function team({ spawn, platform }: { spawn?: Partial<SpawnRule>; platform?: PolicySpec } = {}) {
    const namespace = await cluster.namespace();
    const parents = ['planner', 'rival', 'dyn-*'];
    const all = { name: 'all', images: ['ghcr.io/example/*'], ...EVERYTHING, egress: ['*', '0.0.0.0/0'] };
    const rule = { name: 'work', parents, holds: EVERYTHING, approval: { count: 0 }, ...spawn };
    const match = `namespaceObject.metadata.name == '${namespace}'`;
    const spec = { match, namespacePolicy: 'optional', allow: [all], spawns: [rule], ...platform };
    await admin.create(platformPolicies, { metadata: { name: namespace }, spec });

    const token = await cluster.token(namespace, 'planner');
    return { namespace, token, planner: await parentAt(cluster.gatewayUrl, token) };
  }

  /** Waits until the request's agent exists, and gives the credentials that its pod would have. */
  async function started(namespace: string, requestName: string) {
    const { name, password } = await until(`${requestName} to start`, async () => {
      const { generatedAgent: agent, materialization } = (await read(namespace, requestName))?.status ?? {};
      // Status names the agent before its objects are made.
      if (!agent || materialization?.phase !== 'Materialized') return undefined;
      const secret = await admin.get<KubeObject & { data: Record<string, string> }>(secrets, agent);
      return secret && { name: agent.name, password: atob(secret.data[PROXY_PASSWORD_KEY] ?? '') };
    });
    const proxy = Object.assign(new URL(cluster.proxyUrl), { username: `${namespace}.${name}`, password });
    return { namespace, requestName, name, proxy, token: await cluster.token(namespace, name) };
  }

  return {
    read,
    team,
    started,

    /** An agent that alice asks for. */
    launch: async (namespace: string, spec: RequestSpec, name = 'worker') => {
      const agent = { workloadType: 'job', image: { containerImage: IMAGE }, ...spec.agent };
      const full = { mode: 'subagent', task: BACKGROUND.task, ...spec, agent };
      await cluster.as('alice').create(requests, { metadata: { namespace, name }, spec: full });
      return started(namespace, name);
    },

    /** Writes what the reconciler would, had the pod run. */
    complete: async (namespace: string, name: string, outcome: RequestStatus) => {
      await started(namespace, name);
      const status = { phase: 'Completed', execution: { phase: 'Completed' }, ...outcome };
      await reconciler.patch(requests, { namespace, name }, { status }, { subresource: 'status' });
    },

    cancel: (namespace: string, name: string) =>
      admin.patch(requests, { namespace, name }, { spec: { cancellation: { requested: true } } }),
  };
}
