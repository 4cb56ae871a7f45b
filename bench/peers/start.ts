import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { NODE_BUNDLE } from '../../scripts/bundle-options.ts';
import { crds, namespaces } from '../../src/api/resources.ts';
import { freePort, LOOPBACK } from '../../src/dev/ports.ts';
import { cacheFolder } from '../../src/dev/cache-folder.ts';
import { until } from '../../src/dev/until.ts';
import type { TestCluster } from '../../test/support/cluster.ts';
import { run } from '../../test/support/run.ts';
import { createAll, type Webhook } from '../harness/reviews.ts';
import { sample } from '../harness/samples.ts';
import type { Stage } from '../harness/stage.ts';
import { pidOf } from '../harness/usage.ts';

const PEPR_VERSION = '1.1.4';

/** Bundles a file of this folder into `dir`, as Remit's own servers are bundled, and runs it. Gives its port. */
async function startPeer(stage: Stage, name: string, dir: string, args: string[]): Promise<number> {
  const outfile = join(dir, `${name}.mjs`);
  await build({ ...NODE_BUNDLE, entryPoints: [join(import.meta.dirname, `${name}.ts`)], outfile });
  const port = await freePort();
  const onLoopback = `0100007F:${port.toString(16).toUpperCase().padStart(4, '0')} 00000000:0000 0A`;
  const isReady = async () => (await readFile('/proc/net/tcp', 'utf8')).includes(onLoopback);
  await stage.run({ name, dir, command: [process.execPath, outfile, String(port), ...args], isReady });
  return port;
}

async function startWebhook(
  stage: Stage,
  { files, pki }: TestCluster,
  name: string,
  dir: string,
  traits: Pick<Webhook, 'idle' | 'suffix'>,
  args: string[],
): Promise<Webhook> {
  const port = await startPeer(stage, name, dir, [files.webhookTls.cert, files.webhookTls.key, ...args]);
  const webhook = {
    url: `https://${LOOPBACK}:${port}`,
    ca: pki.authority.cert,
    pid: pidOf({ dir }, { name }),
    ...traits,
  };
  await until(`${name} to answer`, () => createAll(webhook, [sample('default')], 1));
  return webhook;
}

export const startRelay = (stage: Stage, { dir }: TestCluster, target: number): Promise<number> =>
  startPeer(stage, 'relay', dir, [String(target)]);

export const startFloor = (stage: Stage, cluster: TestCluster, patch?: string): Promise<Webhook> =>
  startWebhook(stage, cluster, 'floor', cluster.dir, { idle: true }, patch === undefined ? [] : [patch]);

/** Installs Pepr into Remit's cache the first time. */
export async function startPepr(stage: Stage, cluster: TestCluster): Promise<Webhook> {
  const folder = cacheFolder(`pepr-${PEPR_VERSION}`);
  if (!existsSync(join(folder, 'node_modules/.package-lock.json'))) {
    await run('npm', [
      'install',
      `--prefix=${folder}`,
      '--ignore-scripts',
      '--no-audit',
      `pepr@${PEPR_VERSION}`,
    ]);
  }
  // It serves nothing until it has made its store.
  await cluster.admin.apply(namespaces, { metadata: { name: 'pepr-system' } });
  await cluster.admin.apply(crds, {
    metadata: { name: 'peprstores.pepr.dev' },
    spec: {
      group: 'pepr.dev',
      scope: 'Namespaced',
      names: { plural: 'peprstores', kind: 'PeprStore' },
      versions: [
        {
          name: 'v1',
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
        },
      ],
    },
  });
  return startWebhook(stage, cluster, 'pepr-module', folder, { suffix: '/bench' }, [cluster.kubeconfig]);
}
