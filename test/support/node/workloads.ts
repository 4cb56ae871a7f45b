import { mkdtemp } from 'node:fs/promises';
import type { RequestSpec, StoredRequest } from '../../../src/api/request.ts';
import { claims, type KubeObject, pods, sandboxes } from '../../../src/api/resources.ts';
import { until } from '../../../src/dev/until.ts';
import type { TestNode } from '../node.ts';
import { image } from './images.ts';
import { stateFile } from './layout.ts';

export type Dialect = 'a2a-0.3' | 'a2a-1.0' | 'acp';

/** One of `test/agents`, whose prompt says what it does. */
export const testAgent = (dialect: Dialect): NonNullable<RequestSpec['agent']> => ({
  image: { containerImage: image('agents') },
  protocol: dialect === 'acp' ? 'acp' : 'a2a',
  envVars: [{ name: 'SPEAKS', value: dialect }],
  // Node takes long to start on the default half of a core.
  resources: { requests: { cpu: '5m', memory: '32Mi' }, limits: { cpu: '2' } },
});

/** Does what agent-sandbox's controller would: makes the Sandbox's pod, and says so once that runs. */
export async function playSandboxController(node: TestNode, request: StoredRequest): Promise<void> {
  const { namespace } = request.metadata;
  const resource = sandboxes('v1alpha1');
  const { status } = await node.waitFor(request, ({ status }) => status?.generatedAgent !== undefined);
  const at = { namespace, name: status?.generatedAgent?.name ?? '' };
  const { apiVersion, kind, metadata, spec } = await until<KubeObject>('the Sandbox', () =>
    node.admin.get(resource, at),
  );

  const { podTemplate } = spec as { podTemplate: KubeObject };
  const ownerReferences = [{ apiVersion, kind, name: at.name, uid: metadata.uid, controller: true }];
  await node.admin.create(pods, {
    ...podTemplate,
    metadata: { ...podTemplate.metadata, ...at, ownerReferences },
  });
}

/** A folder on the node that belongs to root, as the volume of a claim that exists or is still to be made. */
export async function provideVolume(
  node: TestNode,
  claimRef: { namespace: string; name: string },
): Promise<string> {
  const path = await mkdtemp(stateFile('volume-'));
  const anyNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'Exists' }] };
  await node.admin.create(
    { apiVersion: 'v1', kind: 'PersistentVolume', plural: 'persistentvolumes', namespaced: false },
    {
      metadata: { generateName: 'volume-' },
      spec: {
        capacity: { storage: '1Gi' },
        accessModes: ['ReadWriteOnce'],
        claimRef,
        local: { path },
        nodeAffinity: { required: { nodeSelectorTerms: [anyNode] } },
      },
    },
  );
  return path;
}

/** A claim, and the folder behind it. */
export async function createWorkspace(node: TestNode, namespace: string, name: string): Promise<string> {
  const path = await provideVolume(node, { namespace, name });
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await node.admin.create(claims, { metadata: { namespace, name }, spec });
  return path;
}
