import { afterAll } from 'vitest';
import type { PolicySpec } from '../../src/api/policy.ts';
import type { RequestSpec, StoredRequest } from '../../src/api/request.ts';
import { namespacePolicies, namespaces, platformPolicies, requests } from '../../src/api/resources.ts';
import { isFinal, type Phase } from '../../src/api/status.ts';
import { type Kubectl, kubectlFor } from '../../src/dev/kubectl.ts';
import { until } from '../../src/dev/until.ts';
import { connect, type KubeClient, type Reference } from '../../src/kube/client.ts';
import { type Access, accessTo } from './access.ts';
import { image, REGISTRY } from './node/images.ts';
import { stateFile } from './node/layout.ts';
import { RESTRICTED } from './node/release.ts';
import { EVERYTHING } from './world.ts';

export { image, pinnedImage } from './node/images.ts';
export { NODE_IP } from './node/layout.ts';

/** The node has little CPU to reserve, and the default request would fill it with a few agents. */
export const SMALL = { requests: { cpu: '5m', memory: '32Mi' } };

/** A subagent that runs a shell script as a Job. */
export const shellTask = (script: string): RequestSpec => ({
  mode: 'subagent',
  task: { prompt: 'Run the script.' },
  agent: { workloadType: 'job', image: { containerImage: image('busybox') }, command: ['sh', '-c', script] },
});

export const ALLOW_EVERYTHING = { ...EVERYTHING, images: [`${REGISTRY}/*`] };

export interface TestNode extends Access {
  kubeconfig: string;
  admin: KubeClient;
  kubectl: Kubectl;
  /**
   * A new namespace under Pod Security `restricted`, with a policy of each tier that applies to it alone. Both
   * allow everything, unless `platform` or `team` replaces those fields of its spec.
   */
  team: (policies?: { platform?: PolicySpec; team?: PolicySpec }) => Promise<string>;
  /** Creates a request as the user alice, with small resource requests unless it states its own. */
  submit: (
    namespace: string,
    spec: RequestSpec,
    options?: { name?: string; by?: KubeClient },
  ) => Promise<StoredRequest>;
  /** Waits for a phase, failing at once if the request ends in another, or for any other state. */
  waitFor: (
    request: { metadata: Reference },
    wanted: Phase | ((request: StoredRequest) => boolean),
  ) => Promise<StoredRequest>;
}

/** The node that all files share, with Remit installed. A file's teams are deleted after its last test. */
export function useNode(): TestNode {
  const kubeconfig = stateFile('admin.kubeconfig');
  const admin = connect({ kubeconfig });
  const access = accessTo({ admin, kubeconfig });
  const alice = access.as('alice');
  const teams: string[] = [];

  afterAll(async () => {
    if (process.env.REMIT_KEEP_LOGS) return;
    for (const name of teams) {
      await admin.delete(namespaces, { name });
      await admin.delete(platformPolicies, { name });
    }
  });

  return {
    ...access,
    kubeconfig,
    admin,
    kubectl: kubectlFor('kubectl', kubeconfig),

    async team({ platform, team } = {}) {
      const name = await access.namespace({ labels: RESTRICTED });
      teams.push(name);
      const allow = [ALLOW_EVERYTHING];
      const match = `namespaceObject.metadata.name == '${name}'`;
      await admin.create(platformPolicies, { metadata: { name }, spec: { match, allow, ...platform } });
      await admin.create(namespacePolicies, {
        metadata: { namespace: name, name: 'team' },
        spec: { allow, ...team },
      });
      const probe = { metadata: { namespace: name, name: 'probe' }, spec: shellTask('true') };
      await until(`the webhook to see the policies of ${name}`, () =>
        alice.create(requests, probe, { dryRun: true }).then(
          () => true,
          (error: unknown) => {
            if (/No(Platform|Namespace)Policy|failed calling/.test(String(error))) throw error;
            return true;
          },
        ),
      );
      return name;
    },

    submit: (namespace, spec, { name, by = alice } = {}) =>
      by.create<StoredRequest>(requests, {
        metadata: { namespace, ...(name ? { name } : { generateName: 'task-' }) },
        spec: { ...spec, agent: spec.agent && { resources: SMALL, ...spec.agent } },
      }),

    async waitFor({ metadata }, wanted) {
      const isWanted =
        typeof wanted === 'string' ? ({ status }: StoredRequest) => status?.phase === wanted : wanted;
      const describe = (request?: StoredRequest) => {
        const { admitted, ...rest } = request?.status ?? {};
        return `${metadata.name} is ${request ? JSON.stringify(rest, null, 2) : 'gone'}`;
      };
      const ended = new AbortController();
      return until(
        `${metadata.name} to be ${String(wanted)}`,
        async () => {
          const request = await admin.get<StoredRequest>(requests, metadata);
          if (request && isWanted(request)) return request;
          const error = new Error(describe(request));
          // A function may be waiting for what follows the end, such as cleanup.
          if (!request || (typeof wanted === 'string' && isFinal(request.status?.phase))) ended.abort(error);
          throw error;
        },
        ended.signal,
      );
    },
  };
}
