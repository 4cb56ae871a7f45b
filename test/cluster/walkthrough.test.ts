import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { applyExamples } from '../../src/dev/examples.ts';
import { glob } from '../../src/scope/pattern.ts';
import { REMIT, startCluster } from '../support/cluster.ts';
import { folderOf } from '../support/remit.ts';
import { ROOT } from '../support/run.ts';

const policies = join(ROOT, 'policies');
const cluster = await startCluster({
  servers: ['webhook', 'reconciler'],
  seed: ({ kubectl }) => applyExamples(kubectl, policies),
});
afterAll(cluster.stop);

test(
  'every command of the walk-through gives the output that the page shows',
  { timeout: 300_000 },
  async () => {
    const page = readFileSync(join(ROOT, 'docs/walkthrough.md'), 'utf8');
    const steps = [...page.matchAll(/```sh\n([^`]+)```\n\n```text\n([^`]+)```/g)];
    expect(steps.length).toBeGreaterThan(8);
    expect(steps).toHaveLength(page.split('```sh').length - 1);

    const cwd = folderOf({ shell: `remit() { '${process.execPath}' '${REMIT}' "$@"; }` });
    mkdirSync(join(cwd, '.remit'));
    symlinkSync(cluster.dir, join(cwd, '.remit/dev'));
    symlinkSync(policies, join(cwd, 'policies'));
    const env = {
      PATH: `${dirname(cluster.kubectlPath)}:${process.env.PATH ?? ''}`,
      HOME: cwd,
      KUBECONFIG: cluster.kubeconfig,
    };

    for (const [, commands = '', shown = ''] of steps) {
      // Variables and functions pass from one step to the next, as they would in one terminal.
      const script = `exec 2>&1; . ./shell; set -ae; trap '{ export -p; declare -f; } >shell' EXIT\n${commands}`;
      const isAsShown = glob(shown.replaceAll('…', '*'));
      const attempt = () => {
        const { status, stdout } = spawnSync('bash', ['-c', script], { cwd, env, encoding: 'utf8' });
        return { status, output: isAsShown(stdout) ? shown : stdout };
      };
      const expected = { status: commands.includes('# exits 1') ? 1 : 0, output: shown };
      const changesTheCluster = /kubectl (?!.*--dry-run)/.test(commands);
      if (changesTheCluster) expect(attempt()).toEqual(expected);
      else await expect.poll(attempt).toEqual(expected);
    }
  },
);
