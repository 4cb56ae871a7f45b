import { text } from 'node:stream/consumers';
import { afterAll, describe, expect, test } from 'vitest';
import { configMaps, httpRoutes, networkPolicies, pods, requests, secrets } from '../../src/api/resources.ts';
import { startCluster } from '../support/cluster.ts';

const cluster = await startCluster({ servers: [] });
afterAll(cluster.stop);
const { admin } = cluster;

describe.concurrent('the client', () => {
  test('creates, patches, applies, replaces and deletes', async () => {
    const at = { namespace: await cluster.namespace(), name: 'notes' };
    expect(await admin.get(configMaps, at)).toBeUndefined();
    const created = await admin.create(configMaps, { metadata: at, data: { a: 'é' } });
    await admin.patch(configMaps, at, { data: { b: '2' } });
    await admin.apply(configMaps, { metadata: at, data: { c: '3' } });
    expect(await admin.get(configMaps, at)).toMatchObject({ data: { a: 'é', b: '2', c: '3' } });

    await expect(admin.replace(configMaps, created)).rejects.toMatchObject({
      status: 409,
      reason: 'Conflict',
    });
    await expect(admin.delete(configMaps, at, { uid: 'another' })).rejects.toMatchObject({ status: 409 });
    expect(await admin.delete(configMaps, at, { uid: created.metadata.uid })).toBe(true);
    expect(await admin.delete(configMaps, at)).toBe(false);
  });

  test('changes nothing in a dry run', async () => {
    const at = { namespace: await cluster.namespace(), name: 'notes' };
    await admin.create(configMaps, { metadata: at }, { dryRun: true });
    const created = await admin.create(configMaps, { metadata: at });
    await admin.patch(configMaps, at, { data: { a: '1' } }, { dryRun: true });
    await admin.delete(configMaps, at, { dryRun: true });
    expect(await admin.get(configMaps, at)).toEqual(created);
  });

  test("stores a NetworkPolicy's peers as written", async () => {
    const spec = { podSelector: {}, ingress: [{ from: [{ podSelector: { matchLabels: { a: 'b' } } }] }] };
    const metadata = { namespace: await cluster.namespace(), name: 'peers' };
    expect(await admin.create(networkPolicies, { metadata, spec })).toMatchObject({ spec });
  });

  test('lists more than a page, and gives each item its kind', async () => {
    const namespace = await cluster.namespace();
    for (let batch = 0; batch < 21; batch++) {
      const names = Array.from({ length: 25 }, (_, index) => `s-${batch}-${index}`);
      await Promise.all(names.map((name) => admin.create(secrets, { metadata: { namespace, name } })));
    }
    const listed = await admin.list({ resource: secrets, namespace });
    expect(new Set(listed.map(({ metadata }) => metadata.name)).size).toBe(525);
    expect(listed.at(-1)).toMatchObject({ apiVersion: 'v1', kind: 'Secret' });
  });

  test('impersonates, and reports a refusal in the words of the API server', async () => {
    const alice = cluster.as('alice', ['one', 'two']);
    const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
    expect(await alice.request({ method: 'POST', path, body: {} })).toMatchObject({
      status: { userInfo: { username: 'alice', groups: ['one', 'two', 'system:authenticated'] } },
    });
    await expect(alice.list({ resource: pods })).rejects.toThrow('User "alice" cannot list resource "pods"');
  });

  test('passes warnings on', async () => {
    const warnings: string[] = [];
    const metadata = { namespace: await cluster.namespace(), name: 'notes' };
    await admin.create(configMaps, { metadata, colour: 1, size: 2 }, { onWarning: (w) => warnings.push(w) });
    expect(warnings).toEqual(['unknown field "colour"', 'unknown field "size"']);
  });

  test('knows which kinds are served', async () => {
    expect([await admin.serves(requests), await admin.serves(httpRoutes)]).toEqual([true, false]);
  });

  test.each(['', '..', '../secrets/x', 'a%2Fb'])(
    'refuses the name "%s", which would address something else',
    async (name) => {
      await expect(admin.delete(configMaps, { namespace: 'default', name })).rejects.toThrow('not a valid');
      await expect(admin.list({ resource: configMaps, namespace: name })).rejects.toThrow('not a valid');
    },
  );

  test('ends a stream at its deadline', async () => {
    const stream = await admin.stream({ path: '/api/v1/pods', query: { watch: true }, timeoutMs: 3000 });
    await expect(text(stream)).rejects.toThrow('no complete answer within 3 s');
  });
});
