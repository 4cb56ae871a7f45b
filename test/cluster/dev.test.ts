import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { platformPolicies } from '../../src/api/resources.ts';
import { connect } from '../../src/kube/client.ts';
import { REMIT } from '../support/cluster.ts';
import { ROOT, run } from '../support/run.ts';

async function folder(): Promise<string> {
  const dir = await mkdtemp(join(tmpdir(), 'remit-dev-'));
  onTestFinished(() => rm(dir, { recursive: true, force: true, maxRetries: 5 }));
  return dir;
}

function dev(dir: string) {
  const child = spawn(process.execPath, [REMIT, 'dev', '--dir', dir, '--empty'], { stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  return { child, exited: once(child, 'exit') };
}

async function pidsIn(dir: string): Promise<Record<string, number>> {
  const files = (await readdir(dir)).filter((file) => file.endsWith('.pid'));
  const read = async (file: string) =>
    [file.slice(0, -4), Number(await readFile(join(dir, file), 'utf8'))] as const;
  return Object.fromEntries(await Promise.all(files.map(read)));
}

/** An orphan that nobody has reaped is dead too. */
async function alive(pids: Record<string, number>): Promise<string[]> {
  const states = await run('ps', ['-o', 'stat=', '-p', Object.values(pids).join()]).catch(() => '');
  return states.split('\n').filter((state) => /^\s*[^Z\s]/.test(state));
}

const tour = (dir: string, env = process.env) =>
  run(process.execPath, ['scripts/tour.ts', dir], { cwd: ROOT, env });

test('remit dev says when it is ready, keeps its folder to itself, and stops all that it started', async () => {
  const dir = await folder();
  const { child, exited } = dev(dir);
  await expect.poll(() => existsSync(join(dir, 'ready.json')), { timeout: 150_000 }).toBe(true);

  const ready = JSON.parse(await readFile(join(dir, 'ready.json'), 'utf8')) as Record<string, string>;
  expect(ready).toMatchObject({
    gatewayUrl: expect.stringContaining('127.0.0.1'),
    proxyUrl: expect.any(String),
  });
  expect(await readFile(ready.caFile ?? '', 'utf8')).toContain('BEGIN CERTIFICATE');
  const kubeconfig = join(dir, 'admin.kubeconfig');
  expect((await stat(kubeconfig)).mode & 0o077).toBe(0);
  expect(await connect({ kubeconfig }).list({ resource: platformPolicies })).toEqual([]);
  await expect(run(process.execPath, [REMIT, 'dev', '--dir', dir])).rejects.toThrow('already runs a cluster');

  const pids = await pidsIn(dir);
  expect(Object.keys(pids).join(' ')).toBe(
    'dev etcd gateway kube-apiserver kube-controller-manager reconciler webhook',
  );
  expect(await alive(pids)).toHaveLength(7);
  child.kill('SIGTERM');
  expect(await exited).toEqual([0, null]);
  expect(await alive(pids)).toEqual([]);
  expect(await pidsIn(dir)).toEqual({});
  expect(existsSync(join(dir, 'ready.json'))).toBe(false);
}, 180_000);

test.each(['SIGINT', 'SIGKILL'] as const)('%s during the start leaves nothing running', async (signal) => {
  const dir = await folder();
  const { child, exited } = dev(dir);
  await expect.poll(async () => (await pidsIn(dir))['kube-apiserver']).toBeGreaterThan(0);
  const pids = await pidsIn(dir);
  child.kill(signal);
  await exited;
  await expect.poll(() => alive(pids)).toEqual([]);
});

test('remit dev does not overwrite a kubeconfig that it did not make', async () => {
  const dir = await folder();
  await writeFile(join(dir, 'admin.kubeconfig'), 'mine');
  await expect(run(process.execPath, [REMIT, 'dev', '--dir', dir])).rejects.toThrow(
    'was not made by remit dev',
  );
  expect(await readdir(dir)).toEqual(['admin.kubeconfig']);
});

const REFUSALS = ['UnsupportedDeploymentMethod', 'UnsupportedProtocol', 'UntrustedParent'];

test("the tour shows kubectl's own output and the Deployment, then stops", async () => {
  const dir = await folder();
  const output = await tour(dir);
  expect(output).toContain('dynamicagentrequest.agent.rossoctl.dev/summarizer created');
  expect(output).toMatch(/^Warning: .*github\.admin.*platform.*baseline.*no-admin/m);
  for (const reason of REFUSALS) expect(output).toContain(`denied the request: ${reason}`);
  expect(output).toContain('rossoctl.io/admitted-scope: {"capabilities":["github.pr.read"]');
  expect(output).toContain('deployment.apps/dyn-eager-reviewer-');
  expect(output).toContain('job.batch/dyn-subagent-');
  expect(await pidsIn(dir)).toEqual({});
}, 180_000);

test('without the Kubernetes programs, the tour shows the same decisions through remit check', async () => {
  const dir = await folder();
  const output = await tour(dir, { PATH: '', XDG_CACHE_HOME: dir });
  expect(output).toContain('team1/summarizer: admitted');
  expect(output).toContain('team1/eager-reviewer: narrowed');
  for (const reason of REFUSALS) expect(output).toContain(reason);
});
