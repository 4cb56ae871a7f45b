import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { customResourceDefinitions } from '../../../src/api/crds.ts';
import { DEFAULT_SYSTEM_NAMESPACE } from '../../../src/api/names.ts';
import { crds, namespacePolicies, platformPolicies, secrets } from '../../../src/api/resources.ts';
import { shellTask, useNode } from '../../support/node.ts';
import { installRemit } from '../../support/node/release.ts';
import { ROOT, run } from '../../support/run.ts';

const node = useNode();
const namespace = DEFAULT_SYSTEM_NAMESPACE;

test('the documented uninstall stops every agent, and keeps CRDs, policies and keys for the next install', async () => {
  const docs = await readFile(join(ROOT, 'docs/install.md'), 'utf8');
  const commands = /^## Uninstall$.*?```sh\n(.*?)```/ms.exec(docs)?.[1] ?? 'false';
  const stampKeys = () => node.admin.get(secrets, { namespace, name: 'remit-stamp-keys' });
  const keys = await stampKeys();
  const team = await node.team();
  await node.waitFor(await node.submit(team, shellTask('trap exit TERM; sleep 600 & wait')), 'Running');
  const names = (...args: string[]) => run('kubectl', ['get', '-o=name', ...args]);

  await run('bash', ['-ec', commands]);

  expect(await names('-n', team, 'dar,jobs,pods,networkpolicies')).toBe('');
  expect(await names('mutatingwebhookconfigurations,validatingwebhookconfigurations')).toBe('');
  await expect.poll(() => names('-n', namespace, 'all')).toBe('');
  for (const { metadata } of customResourceDefinitions()) {
    expect(await node.admin.get(crds, metadata), metadata.name).toBeDefined();
  }
  expect(await node.admin.get(platformPolicies, { name: team })).toBeDefined();
  expect(await node.admin.list({ resource: namespacePolicies, namespace: team })).toHaveLength(1);

  await installRemit();

  expect(keys).toBeDefined();
  expect(await stampKeys()).toEqual(keys);
  await node.waitFor(await node.submit(team, shellTask('true')), 'Completed');
});
