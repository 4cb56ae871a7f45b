import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { NODE_BUNDLE } from '../../scripts/bundle-options.ts';
import { crds, namespaces } from '../../src/api/resources.ts';
import { freePort, LOOPBACK } from '../../src/dev/ports.ts';
import { cacheFolder } from '../../src/dev/programs.ts';
import type { TestCluster } from '../../test/support/cluster.ts';
import { run } from '../../test/support/run.ts';
import { createAll, type Webhook } from '../harness/reviews.ts';
import { sample } from '../harness/samples.ts';
import type { Stage } from '../harness/stage.ts';
import { pidOf } from '../harness/usage.ts';

const PEPR_VERSION = '1.1.4';

/** Bundles a file of this folder into `folder`, as Remit's own servers are bundled, and runs it. */
async function startPeer(
  stage: Stage,
  { dir, files, kubeconfig, pki }: TestCluster,
  name: string,
  folder: string,
  traits: Pick<Webhook, 'idle' | 'suffix'>,
): Promise<Webhook> {
  const outfile = join(folder, `${name}.mjs`);
  await build({ ...NODE_BUNDLE, entryPoints: [join(import.meta.dirname, `${name}.ts`)], outfile });
  const port = await freePort();
  const { cert, key } = files.webhookTls;
  const webhook = () => ({
    url: `https://${LOOPBACK}:${port}`,
    ca: pki.authority.cert,
    pid: pidOf({ dir }, { name }),
    ...traits,
  });
  await stage.run({
    name,
    dir,
    command: [process.execPath, outfile, String(port), cert, key, kubeconfig],
    isReady: () => createAll(webhook(), [sample('default')], 1).then(() => true),
  });
  const listener = `0100007F:${port.toString(16).toUpperCase().padStart(4, '0')} 00000000:0000 0A`;
  assert(readFileSync('/proc/net/tcp', 'utf8').includes(listener), `${name} must listen on loopback only`);
  return webhook();
}

export const startFloor = (stage: Stage, cluster: TestCluster): Promise<Webhook> =>
  startPeer(stage, cluster, 'floor', cluster.dir, { idle: true });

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
  return startPeer(stage, cluster, 'pepr-module', folder, { suffix: '/bench' });
}
