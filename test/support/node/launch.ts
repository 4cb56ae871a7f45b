import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { mkdir, mkdtemp, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { ROOT } from '../run.ts';

const SYSTEM_PATH = '/usr/sbin:/usr/bin:/sbin:/bin';

/** A link to the state folder of the node that `npm run node -- up` keeps for this checkout. */
const KEPT = join(ROOT, '.remit/node');

export const script = (name: string): string[] => [process.execPath, join(ROOT, 'test/support/node', name)];

export interface StartedNode {
  dir: string;
  ready: Promise<void>;
  /** Resolves when nothing of the node is left. */
  gone: Promise<unknown>;
  stop: () => void;
}

/** The node lives while its standard input is open, so it ends with this process, however that ends. */
export async function startNode(programs: Record<string, string>): Promise<StartedNode> {
  const dir = await mkdtemp(join(tmpdir(), 'remit-node-'));
  await mkdir(join(dir, 'bin'));
  for (const [name, path] of Object.entries(programs)) await symlink(path, join(dir, 'bin', name));

  const child = spawn('bash', [join(ROOT, 'test/support/node/isolate.sh'), dir, ...script('boot.ts')], {
    cwd: ROOT,
    env: { PATH: `${dir}/bin:${SYSTEM_PATH}`, HOME: dir, REMIT_NODE: dir },
    stdio: ['pipe', 'pipe', 'inherit'],
    // Ctrl-C must not interrupt its cleaning up.
    detached: true,
  });
  const gone = once(child, 'exit');
  const ready = Promise.race([
    once(child.stdout, 'data').then(() => undefined),
    gone.then(() => Promise.reject(new Error('The node ended before it was ready.'))),
  ]);
  return { dir, ready, gone, stop: () => void child.stdin.destroy() };
}

/** Lets later runs in this checkout use the node. The link is dead once its state folder is gone. */
export async function keep({ dir }: StartedNode): Promise<void> {
  await mkdir(dirname(KEPT), { recursive: true });
  await rm(KEPT, { force: true });
  await symlink(dir, KEPT);
}

export const keptNode = (): string | undefined => (existsSync(join(KEPT, 'init.pid')) ? KEPT : undefined);

/** Runs a command in the node's namespaces, where kubectl, helm and ctr need no flags. */
export function enter(dir: string, command: string[]): ChildProcess {
  const pid = readFileSync(join(dir, 'init.pid'), 'utf8').trim();
  const namespaces = ['--net', '--mount', '--pid', '--uts'];
  return spawn('nsenter', [`--target=${pid}`, ...namespaces, `--wdns=${process.cwd()}`, ...command], {
    stdio: 'inherit',
    env: {
      ...process.env,
      REMIT_NODE: dir,
      PATH: `${dir}/bin:${process.env.PATH ?? ''}:${SYSTEM_PATH}`,
      KUBECONFIG: join(dir, 'admin.kubeconfig'),
      KUBECACHEDIR: join(dir, 'kubectl-cache'),
      CONTAINERD_NAMESPACE: 'k8s.io',
      NO_PROXY: '*',
    },
  });
}
