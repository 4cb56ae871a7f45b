import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { findPrograms, KUBERNETES } from '../../src/dev/programs.ts';
import { ROOT, run } from '../support/run.ts';

const dir = await mkdtemp(join(tmpdir(), 'remit-package-'));
const project = join(dir, 'project');
const installed = join(project, 'node_modules', manifest.name);
const { kubectl } = await findPrograms(KUBERNETES);

/** As in a user's shell: nothing of the checkout is on PATH, and nothing is inherited from `npm test`. */
const shell = {
  cwd: project,
  env: {
    ...process.env,
    npm_config_local_prefix: undefined,
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    PATH: [join(project, 'node_modules/.bin'), ...(process.env.PATH ?? '').split(delimiter)]
      .filter((folder) => !folder.startsWith(ROOT))
      .join(delimiter),
  },
};

const LIBRARY_USER = `
import { decide, impersonated, Inventory, reviewCreate } from 'agent-remit';

const policy = (kind: string, capabilities: string[]) => ({
  apiVersion: 'agent.rossoctl.dev/v1alpha1',
  kind,
  metadata: { name: 'policy', namespace: 'team' },
  spec: { allow: [{ name: 'agents', images: ['*'], capabilities }] },
});
const view = new Inventory([policy('PlatformAgentPolicy', ['*']), policy('AgentPolicy', ['*.read'])], { offline: true });
const spec = {
  agent: { image: { containerImage: 'example/agent:1' } },
  delegation: { requestedCapabilities: ['docs.read', 'docs.write'] },
};
const context = { view, now: 0, systemNamespace: 'remit-system' };
const { situation } = reviewCreate({ metadata: { name: 'agent', namespace: 'team' }, spec }, impersonated('alice'), context);

const decision = situation && decide(situation, view.policies('team'));
if (decision?.allowed) {
  // @ts-expect-error: this would pass if the types had decayed to any.
  const wrong: number[] = decision.manifest.scope.capabilities;
  console.log(JSON.stringify(wrong));
}
`;

/** A repository of the working tree as it is, so that edits are tested before they are committed. */
async function snapshot(): Promise<string> {
  const repository = join(dir, 'repository');
  const files = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: ROOT,
  });
  for (const file of files.split('\0').filter((name) => name && existsSync(join(ROOT, name)))) {
    await cp(join(ROOT, file), join(repository, file));
  }
  const git = (...args: string[]) =>
    run('git', ['-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args], { cwd: repository });
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '--message=Snapshot');
  return `git+file://${repository}`;
}

// Packing from a git URL builds the package just as installing from one does, so this covers both ways.
beforeAll(async () => {
  await mkdir(project);
  await writeFile(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  await run('npm', ['pack', await snapshot()], shell);
  await run('npm', ['install', `./${manifest.name}-${manifest.version}.tgz`], shell);
}, 600_000);

afterAll(() => rm(dir, { recursive: true, force: true }));

test('the installed command decides on the examples that come with it', async () => {
  const files = ['-p', join(installed, 'policies'), '-f', join(installed, 'examples/requests/narrowed.yaml')];

  const output = await run('remit', ['check', ...files, '--as', 'alice', '-o', 'json'], shell);

  expect(JSON.parse(output)).toMatchObject([
    { allowed: true, dropped: expect.arrayContaining([expect.anything()]) },
  ]);
});

test('it is a kubectl plugin too', async () => {
  expect(await run(kubectl, ['remit', '--version'], shell)).toBe(`${manifest.version}\n`);
});

test('a TypeScript program imports decide() with its types', async () => {
  await writeFile(join(project, 'main.ts'), LIBRARY_USER);

  await run(
    join(ROOT, 'node_modules/.bin/tsc'),
    ['--strict', '--module', 'nodenext', '--skipLibCheck', 'main.ts'],
    shell,
  );

  expect(JSON.parse(await run(process.execPath, ['main.js'], shell))).toEqual(['docs.read']);
});

test('remit dev runs a cluster that admits an example', async ({ onTestFinished }) => {
  const state = join(dir, 'dev');
  const dev = spawn('remit', ['dev', '--dir', state], { ...shell, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(dev, 'exit');
  onTestFinished(async () => {
    dev.kill();
    await exited;
  });
  let messages = '';
  dev.stderr.on('data', (data: Buffer) => (messages += data.toString()));
  await expect.poll(() => dev.exitCode !== null || existsSync(join(state, 'ready.json'))).toBe(true);
  expect(dev.exitCode, messages).toBeNull();

  const request = join(installed, 'examples/requests/admitted.yaml');
  const kubeconfig = join(state, 'admin.kubeconfig');
  const output = await run(
    kubectl,
    [`--kubeconfig=${kubeconfig}`, `--cache-dir=${state}`, '--as=alice', 'create', '-f', request, '-o=yaml'],
    shell,
  );

  expect(output).toContain('rossoctl.io/admission-stamp');
});
