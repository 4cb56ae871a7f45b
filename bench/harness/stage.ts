import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { daemons, type DaemonSpec } from '../../src/dev/daemon.ts';
import { namespacePolicies, namespaces, platformPolicies } from '../../src/api/resources.ts';
import { startCluster, type TestCluster } from '../../test/support/cluster.ts';
import type { Webhook } from './reviews.ts';
import { inParallel, range } from './rounds.ts';
import { BASELINE, teamPolicy } from './samples.ts';
import { pidOf } from './usage.ts';

export const teams = (count: number): string[] => range(count).map((index) => `team-${index}`);

export const webhookOf = (cluster: TestCluster, server = cluster.webhook): Webhook => ({
  url: server.url,
  ca: cluster.pki.authority.cert,
  pid: pidOf(cluster, server),
});

/** What one measure has started. All of it ends with the measure, so that none disturbs the next. */
export class Stage {
  readonly #daemons = daemons((message) => console.error(message));
  readonly #endings: (() => unknown)[] = [];

  /** A cluster with the baseline policy, and the team policy in each of the namespaces. */
  async cluster(
    names: string[],
    { baseline = true, seed, ...options }: Parameters<typeof startCluster>[0] & { baseline?: boolean } = {},
  ): Promise<TestCluster> {
    const cluster = await startCluster({
      servers: ['webhook'],
      ...options,
      async seed(plane) {
        if (baseline) await plane.admin.create(platformPolicies, BASELINE);
        await inParallel(16, names, async (name) => {
          await plane.admin.create(namespaces, { metadata: { name } });
          await plane.admin.create(namespacePolicies, teamPolicy(name));
        });
        await seed?.(plane);
      },
    });
    this.atEnd(cluster.stop);
    return cluster;
  }

  async folder(): Promise<string> {
    const folder = await mkdtemp(join(tmpdir(), 'remit-bench-'));
    this.atEnd(() => rm(folder, { recursive: true }));
    return folder;
  }

  run(spec: DaemonSpec): Promise<void> {
    return this.#daemons.add(spec).start();
  }

  atEnd(end: () => unknown): void {
    this.#endings.unshift(end);
  }

  async clear(): Promise<void> {
    await this.#daemons.killAll();
    for (const end of this.#endings.splice(0)) await end();
  }
}
