import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { connect } from '../../../src/kube/client.ts';

const dir = await mkdtemp(join(tmpdir(), 'remit-kubeconfig-'));
let connections = 0;
/** Stands for a proxy in front of an API server, which accepts only the token `good`. */
const server = createServer(({ headers, url }, response) => {
  if (url === '/base/broken') response.writeHead(502).end('<h1>Bad Gateway</h1>');
  else response.writeHead(headers.authorization === 'Bearer good' ? 200 : 401).end(JSON.stringify({ url }));
}).on('connection', () => connections++);
await once(server.listen(0, '127.0.0.1'), 'listening');

afterAll(async () => {
  server.close().closeAllConnections();
  await rm(dir, { recursive: true });
});

async function kubeconfigOf(user: object): Promise<string> {
  const cluster = {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}/base/`,
    'insecure-skip-tls-verify': true,
  };
  const config = {
    'current-context': 'one',
    clusters: [{ name: 'c', cluster }],
    users: [{ name: 'u', user }],
    contexts: [
      { name: 'one', context: { cluster: 'c', user: 'u' } },
      { name: 'two', context: { cluster: 'c', user: 'u', namespace: 'team2' } },
    ],
  };
  await writeFile(join(dir, 'config'), JSON.stringify(config));
  return join(dir, 'config');
}

test('calls share one connection, below the path of the server', async () => {
  const client = connect({ kubeconfig: await kubeconfigOf({ token: 'good' }) });
  const before = connections;
  for (const path of ['/a', '/b', '/c'])
    expect(await client.request({ path })).toEqual({ url: `/base${path}` });
  expect(connections - before).toBe(1);
});

test("a proxy's error page becomes an ApiError", async () => {
  const client = connect({ kubeconfig: await kubeconfigOf({ token: 'good' }) });
  await expect(client.request({ path: '/broken' })).rejects.toMatchObject({
    status: 502,
    message: 'The API server answered 502: <h1>Bad Gateway</h1>',
  });
});

test("an exec plugin's token is used, and asked for again after a 401", async () => {
  const credential = join(dir, 'credential');
  const client = connect({
    kubeconfig: await kubeconfigOf({ exec: { command: 'cat', args: [credential] } }),
  });
  await writeFile(credential, JSON.stringify({ status: { token: 'expired' } }));
  await expect(client.request({ path: '/' })).rejects.toMatchObject({ status: 401 });
  await writeFile(credential, JSON.stringify({ status: { token: 'good' } }));
  expect(await client.request({ path: '/' })).toEqual({ url: '/base/' });
});

test("the namespace is the context's", async () => {
  const kubeconfig = await kubeconfigOf({});
  expect([connect({ kubeconfig }).namespace, connect({ kubeconfig, context: 'two' }).namespace]).toEqual([
    'default',
    'team2',
  ]);
});

test('mistakes in the options are named', async () => {
  const kubeconfig = await kubeconfigOf({});
  expect(() => connect({ kubeconfig, context: 'three' })).toThrow('no context "three"');
  expect(() => connect({ kubeconfig, asGroup: ['a'] })).toThrow('--as-group needs --as');
  expect(() => connect({ kubeconfig: join(dir, 'missing') })).toThrow(/Cannot read .*missing/);
});

test('a malformed kubeconfig is not quoted, since it holds credentials', async () => {
  const kubeconfig = join(dir, 'malformed');
  await writeFile(kubeconfig, 'users:\n- user:\n    token: hunter2\n   name: [');
  expect(() => connect({ kubeconfig })).toThrow(/^Cannot read [^\n]*\(\d+:\d+\)$/);
});
