import type { RequestSpec, StoredRequest } from '../../src/api/request.ts';
import { API_VERSION, type Metadata, requests } from '../../src/api/resources.ts';
import type { TestCluster } from './cluster.ts';
import { EVERYTHING, namespacePolicy, specOf } from './world.ts';

/** A namespace with an open policy, in which Alice makes requests. */
export async function teamIn(cluster: TestCluster) {
  const namespace = await cluster.namespace();
  await cluster.apply(namespacePolicy({ allow: [EVERYTHING] }, 'team', namespace));
  const file = (spec: RequestSpec = specOf(), metadata: Partial<Metadata> = { name: 'agent' }) => ({
    apiVersion: API_VERSION,
    kind: requests.kind,
    metadata: { namespace, ...metadata },
    spec,
  });
  return {
    namespace,
    file,
    create: (object: object = file(), user = 'alice', dryRun = false) =>
      cluster.as(user).create<StoredRequest>(requests, object, { dryRun }),
    get: (name = 'agent') => cluster.admin.get<StoredRequest>(requests, { namespace, name }),
    kubectl: (args: string[], input?: object, as = 'alice', groups?: string[]) =>
      cluster.kubectl(['-n', namespace, ...args], { as, groups, input }),
  };
}
