import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type DevCluster, type DevOptions, startDevCluster } from '../../src/dev/cluster.ts';
import { type Access, accessTo } from './access.ts';

/** The bundled command. */
export const REMIT = fileURLToPath(new URL('../../dist/bin/remit.js', import.meta.url));

export type TestCluster = DevCluster & Access;

/**
 * A cluster for one test file:
 *
 *     const cluster = await startCluster({ servers: ['webhook'] });
 *     afterAll(cluster.stop);
 *
 * Set `REMIT_KEEP_LOGS=1` to keep its folder.
 */
export async function startCluster(
  options: Pick<DevOptions, 'servers' | 'flags' | 'crds' | 'seed'> = {},
): Promise<TestCluster> {
  const dir = await mkdtemp(join(tmpdir(), 'remit-test-'));
  const cluster = await startDevCluster({ ...options, dir, remit: REMIT });

  return {
    ...cluster,
    ...accessTo(cluster),
    async stop() {
      await cluster.stop();
      if (process.env.REMIT_KEEP_LOGS) console.log(`The cluster's logs are in ${dir}.`);
      else await rm(dir, { recursive: true, force: true });
    },
  };
}
