import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import type { ItemExplanation } from '../../src/analysis/explain.ts';
import { applyExamples } from '../../src/dev/examples.ts';
import { startCluster } from '../support/cluster.ts';
import { remit } from '../support/remit.ts';

const cluster = await startCluster({
  servers: ['webhook'],
  seed: ({ kubectl }) => applyExamples(kubectl, 'policies'),
});
afterAll(cluster.stop);

const REQUEST = 'examples/requests/narrowed.yaml';

test('an export explains as the cluster does, and the suggested patches admit every item', async () => {
  expect(await cluster.kubectl(['create', '-f', REQUEST], { as: 'alice' })).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/dropped/i),
  });
  const explain = ['explain', 'eager-reviewer', '-n', 'team1'];
  await cluster.kubectl([
    'create',
    'clusterrolebinding',
    'auditor',
    '--clusterrole=remit-auditor',
    '--user=auditor',
  ]);
  const asAuditor = () =>
    remit([...explain, '--kubeconfig', cluster.kubeconfig, '--as=auditor', '-o', 'json']);
  await expect.poll(asAuditor).toMatchObject({ status: 0 });
  const live = await asAuditor();

  const kinds =
    'platformagentpolicies,agentpolicies,agentprojects,spawnledgers,dynamicagentrequests,namespaces';
  const { stdout: input } = await cluster.kubectl(['get', kinds, '-A', '-o', 'yaml']);
  expect(await remit([...explain, '-f', '-', '-o', 'json'], { input })).toEqual(live);
  expect((await remit([...explain, '-f', '-'], { input })).stdout).toMatch(
    /Dropped at admission:\n {2}capabilities github\.admin /,
  );

  const { items } = JSON.parse(live.stdout) as { items: ItemExplanation[] };
  for (const { tier, policy, patch } of items.flatMap(({ remedy }) => remedy?.changes ?? [])) {
    const target =
      tier === 'platform' ? ['platformagentpolicy', policy] : ['agentpolicy', policy, '-n', 'team1'];
    expect(
      await cluster.kubectl(['patch', ...target, '--type=json', '-p', JSON.stringify(patch)]),
    ).toMatchObject({ status: 0 });
  }
  const again = readFileSync(REQUEST, 'utf8').replace('eager-reviewer', 'again');
  const dryRun = () =>
    cluster.kubectl(['create', '-f', '-', '--dry-run=server'], {
      as: 'alice',
      input: parse(again) as object,
    });
  await expect.poll(dryRun).toMatchObject({ status: 0, stderr: expect.not.stringMatching(/dropped/i) });
});

test('a cluster accepts every recipe', async () => {
  const recipes = ['onboarding', 'gitops', 'break-glass', 'credential-for-image', 'orchestrator'];
  const files = recipes.flatMap((name) => ['-f', `policies/recipes/${name}.yaml`]);
  expect(await cluster.kubectl(['apply', ...files])).toMatchObject({ status: 0, stderr: '' });
});
