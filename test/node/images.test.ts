import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { namespaces } from '../../src/api/resources.ts';
import { NODE_FLAGS } from '../../src/dev/servers.ts';
import { image, pinnedImage, useNode } from '../support/node.ts';

const node = useNode();

async function output(reference: string, ...args: string[]): Promise<string> {
  const { metadata } = await node.admin.create(namespaces, { metadata: { generateName: 'image-' } });
  const kubectl = (...words: string[]) => node.kubectl(['-n', metadata.name, ...words]);
  await kubectl('wait', '--for=create', 'serviceaccount/default');
  await kubectl('run', 'once', '--restart=Never', `--image=${reference}`, '--', ...args);
  await kubectl(
    'wait',
    'pod/once',
    '--for=jsonpath={.status.containerStatuses[0].state.terminated.reason}',
    '--timeout=90s',
  );
  const { stdout } = await kubectl('logs', 'once');
  await node.admin.delete(namespaces, metadata);
  return stdout.trim();
}

test.concurrent("the Dockerfile's files are all that the command needs", async () => {
  expect(await output(pinnedImage('remit'), '--version')).toBe(manifest.version);
});

test('the image gives Node the flags with which the servers are tested and measured', () => {
  const entrypoint = /^ENTRYPOINT (.*)/m.exec(readFileSync('Dockerfile', 'utf8'))?.[1] ?? '';
  expect((JSON.parse(entrypoint) as string[]).slice(1, -1)).toEqual(NODE_FLAGS);
});

test.concurrent('a pod finds a Service by name', async () => {
  expect(await output(image('busybox'), 'nslookup', 'kubernetes.default.svc.cluster.local')).toContain(
    '10.96.0.1',
  );
});
