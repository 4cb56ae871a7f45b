import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import {
  agentRuntimes,
  crds,
  httpRoutes,
  type SANDBOX_VERSIONS,
  sandboxes,
  type KubeObject,
  type Resource,
} from '../../src/api/resources.ts';

const upstream = fileURLToPath(new URL('../../../shared/crds', import.meta.url));

/**
 * The definitions of other projects' kinds that Remit creates: Sandbox, AgentRuntime and HTTPRoute.
 * Upstream files beside the checkout are preferred, because they validate what Remit writes.
 *
 * Install them before the controller manager starts. Its garbage collector takes about 40 s to notice a
 * kind that is added later.
 */
export function thirdPartyCrds(sandbox: (typeof SANDBOX_VERSIONS)[number] = 'v1alpha1'): KubeObject[] {
  return [sandboxes(sandbox), agentRuntimes, httpRoutes].map((resource) => {
    const [group = '', version = ''] = resource.apiVersion.split('/');
    const release = version === 'v1beta1' ? 'alternate/agent-sandbox-v0.5.6/' : '';
    const file = `${upstream}/${release}${group}_${resource.plural}.yaml`;
    return existsSync(file)
      ? (parse(readFileSync(file, 'utf8')) as KubeObject)
      : schemaless(group, version, resource);
  });
}

function schemaless(group: string, version: string, { kind, plural }: Resource): KubeObject {
  return {
    apiVersion: crds.apiVersion,
    kind: crds.kind,
    metadata: {
      name: `${plural}.${group}`,
      // The API server demands this of every group under k8s.io.
      annotations: { 'api-approved.kubernetes.io': 'unapproved, for tests only' },
    },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
        },
      ],
    },
  };
}
