import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { type DevCluster, startDevCluster } from './cluster.ts';
import { applyExamples } from './examples.ts';

export interface SessionOptions {
  /** An absolute path. */
  dir: string;
  remit: string;
  /** The folder of policies to apply, if any. */
  policies?: string;
}

/**
 * Starts a cluster in a folder, and stops it when `use` is done. `use` is given a promise that resolves on
 * SIGINT, SIGTERM or SIGHUP, which also end a start that is under way.
 */
export async function withCluster(
  { dir, remit, policies }: SessionOptions,
  use: (cluster: DevCluster, interrupted: Promise<unknown>) => Promise<unknown>,
): Promise<void> {
  const interrupt = new AbortController();
  const interrupted = once(interrupt.signal, 'abort');
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupt.abort());

  const readyFile = join(dir, 'ready.json');
  const pidFile = await claim(dir);
  let cluster: DevCluster | undefined;
  try {
    await rm(readyFile, { force: true });
    cluster = await startDevCluster({
      dir,
      remit,
      signal: interrupt.signal,
      report: (message) => console.error(message),
      seed: async ({ kubectl }) => (policies ? applyExamples(kubectl, policies) : undefined),
    });
    const { gatewayUrl, proxyUrl, pki, kubeconfig, kubectlPath } = cluster;
    const ready = { gatewayUrl, proxyUrl, caFile: pki.caFile, kubeconfig, kubectl: kubectlPath };
    // Renamed into place, so that whoever waits for it never reads half.
    await writeFile(`${readyFile}.tmp`, `${JSON.stringify(ready, null, 2)}\n`);
    await rename(`${readyFile}.tmp`, readyFile);
    await Promise.race([use(cluster, interrupted), interrupted]);
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
  } finally {
    await rm(readyFile, { force: true });
    await cluster?.stop();
    await rm(pidFile, { force: true });
  }
}

/** Refuses a folder that is in use, or whose keys are someone else's. */
async function claim(dir: string): Promise<string> {
  const marker = join(dir, '.remit-dev');
  const pidFile = join(dir, 'dev.pid');
  const foreign = ['pki', 'admin.kubeconfig'].find((name) => existsSync(join(dir, name)));
  if (foreign && !existsSync(marker)) {
    throw new Error(
      `${join(dir, foreign)} was not made by remit dev, and would be overwritten. Choose another folder.`,
    );
  }
  const pid = Number(await readFile(pidFile, 'utf8').catch(() => ''));
  if (pid > 0 && pid !== process.pid && isAlive(pid)) {
    throw new Error(
      `Process ${pid} already runs a cluster in ${dir}. Stop it, or remove ${pidFile} if it does not.`,
    );
  }
  await mkdir(dir, { recursive: true });
  await writeFile(marker, '');
  await writeFile(pidFile, `${process.pid}\n`);
  return pidFile;
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** One word for a shell. */
export const quoted = (text: string): string =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

/** How to use a running cluster from another terminal. */
export function instructions({ dir, kubeconfig, kubectlPath, gatewayUrl }: DevCluster): string {
  const isOnPath = process.env.PATH?.split(delimiter).includes(dirname(kubectlPath));
  return [
    'The cluster is ready. In another terminal:',
    '',
    `  export KUBECONFIG=${quoted(kubeconfig)}`,
    ...(isOnPath ? [] : [`  alias kubectl=${quoted(kubectlPath)}`]),
    '  kubectl apply --as alice -f REQUEST.yaml',
    '  kubectl get dar -A',
    '',
    `The gateway is at ${gatewayUrl}, and the logs are in ${dir}.`,
    'There is no node, so pods stay Pending. Ctrl-C stops everything.',
  ].join('\n');
}
