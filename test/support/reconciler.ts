import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import type { TestContext } from 'vitest';
import type { AuditRecord } from '../../src/api/log.ts';
import type { PolicySpec } from '../../src/api/policy.ts';
import type { RequestSpec } from '../../src/api/request.ts';
import { platformPolicies } from '../../src/api/resources.ts';
import { a2aV1Agent } from '../agents/a2a-v1.ts';
import { acpAgent } from '../agents/acp.ts';
import { behaviour } from '../agents/behaviour.ts';
import { startCluster, type TestCluster } from './cluster.ts';
import { thirdPartyCrds } from './third-party-crds.ts';
import { EVERYTHING, platformPolicy, taskOf } from './world.ts';

/** A cluster with the webhook and the reconciler, whose platform policy leaves everything to the namespaces. */
export function startReconciled(flags: string[] = []): Promise<TestCluster> {
  const many = { maxCreationsPerSession: 100, maxConcurrent: 100, maxDepth: 3 };
  const spawns: PolicySpec['spawns'] = [{ name: 'all', parents: ['*'], ...many, approval: { count: 0 } }];
  return startCluster({
    servers: ['webhook', 'reconciler'],
    crds: thirdPartyCrds(),
    // A busy machine must not cost the leader its term.
    flags: { reconciler: ['--lease-seconds=120', ...flags] },
    seed: async ({ admin }) => {
      await admin.create(platformPolicies, platformPolicy({ allow: [EVERYTHING], spawns }));
    },
  });
}

export const jobOf = (spec: RequestSpec = {}): RequestSpec =>
  taskOf({ ...spec, agent: { workloadType: 'job', ...spec.agent } });

/** A real agent on loopback, which is the address that the tests' kubelet gives every pod. */
export async function localAgent({ onTestFinished }: TestContext, protocol: 'a2a' | 'acp' = 'a2a') {
  const does = behaviour();
  const server = { a2a: a2aV1Agent, acp: acpAgent }[protocol](does);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const servicePorts = [{ targetPort: (server.address() as AddressInfo).port }];
  return {
    counts: does.counts,
    task: (prompt: string, spec: RequestSpec = {}) =>
      taskOf({ ...spec, task: { prompt }, agent: { protocol, servicePorts, ...spec.agent } }),
  };
}

/** What a server's log tells auditors about one request. */
export const auditOf = (log: string, { uid }: { uid: string }): AuditRecord[] =>
  log
    .split('\n')
    .filter((line) => line.includes(uid) && line.endsWith('}'))
    .map((line) => JSON.parse(line) as AuditRecord)
    .filter((record) => 'event' in record);
