import { expect, test } from 'vitest';
import { DEFAULT_SYSTEM_NAMESPACE } from '../../src/api/names.ts';
import { image, shellTask, useNode } from '../support/node.ts';

const node = useNode();
const kubectl = (...args: string[]) => node.kubectl(['-n', DEFAULT_SYSTEM_NAMESPACE, ...args]);

test.concurrent("Remit's pods run in a namespace that enforces Pod Security restricted", async () => {
  const unconfined = await kubectl('run', 'unconfined', `--image=${image('busybox')}`, '--dry-run=server');
  const ready = await kubectl(
    'get',
    'deployments',
    '-o=jsonpath={range .items[*]}{.metadata.name}={.status.readyReplicas} {end}',
  );

  expect(unconfined.stderr).toContain('violates PodSecurity "restricted:latest"');
  expect(ready.stdout.trim()).toBe('remit-gateway=2 remit-reconciler=1 remit-webhook=2');
});

test.concurrent('the chart installs no policy, so a request is refused until one is applied', async () => {
  const namespace = await node.namespace();

  await expect(node.submit(namespace, shellTask('true'))).rejects.toThrow('NoPlatformPolicy');
});

test.concurrent('a task runs in a pod and its answer comes back', async () => {
  const request = await node.submit(await node.team(), shellTask('echo $((6 * 7))'));

  const { status } = await node.waitFor(request, 'Completed');

  expect(status?.result?.content?.trim()).toBe('42');
});
