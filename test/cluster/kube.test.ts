import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, expect, test, type TestContext } from 'vitest';
import {
  configMaps,
  httpRoutes,
  type KubeObject,
  leases,
  networkPolicies,
  pods,
  requests,
  secrets,
  type Sink,
} from '../../src/api/resources.ts';
import { connect, type KubeClient } from '../../src/kube/client.ts';
import { campaign } from '../../src/kube/leader.ts';
import { store } from '../../src/kube/store.ts';
import { snapshot, watch } from '../../src/kube/watch.ts';
import { startCluster } from '../support/cluster.ts';
import { startRelay } from '../support/relay.ts';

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
    const alice = cluster.as('alice', ['one', '二']);
    const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
    expect(await alice.request({ method: 'POST', path, body: {} })).toMatchObject({
      status: { userInfo: { username: 'alice', groups: ['one', '二', 'system:authenticated'] } },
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

/** A client behind a relay of its own, and a signal that aborts with the test. */
async function relayed({ onTestFinished }: TestContext) {
  const relay = await startRelay(() => cluster.apiUrl);
  const stop = new AbortController();
  onTestFinished(() => {
    stop.abort();
    relay.close();
  });
  return { relay, stop, client: connect({ kubeconfig: await relay.kubeconfig(cluster.kubeconfig) }) };
}

async function watched(context: TestContext, wrap = (sink: Sink) => sink) {
  const { relay, stop, client } = await relayed(context);
  const namespace = await cluster.namespace();
  const selection = { resource: configMaps, namespace, labelSelector: 'watched' };
  const objects = store();
  const errors: unknown[] = [];
  const options = { signal: stop.signal, onError: (error: unknown) => errors.push(error), staleSeconds: 6 };
  return {
    relay,
    selection,
    objects,
    errors,
    begin: () => watch(client, selection, wrap(objects), options),
    names: () => [...objects.values()].map(({ metadata }) => metadata.name).sort(),
    put: (name: string, data = {}) =>
      admin.apply(configMaps, { metadata: { namespace, name, labels: { watched: 'yes' } }, data }),
    remove: (name: string) => admin.delete(configMaps, { namespace, name }),
  };
}

describe.concurrent('a watch', () => {
  test('delivers what exists, then each change, without managedFields', async (context) => {
    const { begin, put, remove, names, objects, errors, selection } = await watched(context);
    await put('old');
    await begin().synced;
    expect(names()).toEqual(['old']);
    // Long enough to arrive in many pieces, some of which split a character.
    const data = { text: '€'.repeat(200_000) };
    await put('new', data);
    await remove('old');
    await context.expect.poll(names).toEqual(['new']);
    expect([...objects.values()]).toMatchObject([{ data }]);
    expect([...objects.values()][0]?.metadata).not.toHaveProperty('managedFields');
    expect(errors).toEqual([]);

    const once = store();
    await snapshot(admin, [selection], once);
    expect([...once.values()]).toEqual([...objects.values()]);
  });

  test('stays fresh while nothing changes', async (context) => {
    const { begin, errors } = await watched(context);
    const { synced, fresh } = begin();
    await synced;
    await sleep(6500);
    await context.expect.poll(fresh).toBe(true);
    expect(errors.filter((error) => !String(error).includes('no complete answer'))).toEqual([]);
  });

  test('proves itself current at once after a slow list, which has used up much of its permitted age', async (context) => {
    const { client, stop } = await relayed(context);
    const lengths: unknown[] = [];
    const slow: KubeClient = {
      ...client,
      async *pages(selection, options) {
        await sleep(3500);
        yield* client.pages(selection, options);
      },
      stream: (call) => (lengths.push(call.query?.timeoutSeconds), client.stream(call)),
    };
    const options = { signal: stop.signal, onError: () => undefined, staleSeconds: 9 };
    watch(slow, { resource: configMaps, namespace: 'default' }, store(), options);
    await context.expect.poll(() => lengths).toContain(3);
    expect(lengths[0]).toBe(1);
  });

  test('is not fresh before its first list', async (context) => {
    const { relay, begin, put, names, errors } = await watched(context);
    await put('a');
    relay.stall();
    const { fresh } = begin();
    await context.expect.poll(() => (relay.cut(), errors.length)).toBeGreaterThan(1);
    expect(fresh()).toBe(false);
    relay.resume();
    await context.expect.poll(() => (fresh() || relay.cut(), fresh())).toBe(true);
    expect(names()).toEqual(['a']);
  });

  test('misses nothing when its connection is cut', async (context) => {
    const { relay, begin, put, names } = await watched(context);
    await begin().synced;
    for (const name of ['a', 'b', 'c']) {
      relay.cut();
      await put(name);
    }
    await context.expect.poll(names).toEqual(['a', 'b', 'c']);
  });

  test('notices a socket that is open but silent, and catches up on another', async (context) => {
    const { relay, begin, put, names } = await watched(context);
    const { synced, fresh } = begin();
    await synced;
    relay.stall();
    await put('a');
    await context.expect.poll(fresh).toBe(false);
    expect(names()).toEqual([]);
    relay.resume();
    await context.expect.poll(fresh).toBe(true);
    expect(names()).toEqual(['a']);
  });

  test('reports an object that its sink throws on, and delivers the rest', async (context) => {
    const { begin, put, names, errors } = await watched(context, (sink) => ({
      ...sink,
      put(object: KubeObject) {
        if (object.metadata.name.startsWith('bad')) throw new Error('Indigestible.');
        sink.put(object);
      },
    }));
    await put('bad-listed');
    await begin().synced;
    await put('bad-watched');
    await put('good');
    await context.expect.poll(names).toEqual(['good']);
    expect(errors.filter((error) => String(error).includes('Indigestible'))).toHaveLength(2);
  });
});

describe.concurrent('an election', () => {
  async function candidate(
    context: TestContext,
    namespace: string,
    log: string[],
    who: string,
    leaseSeconds: number,
  ) {
    const { relay, stop, client } = await relayed(context);
    const election = {
      namespace,
      name: 'leader',
      signal: stop.signal,
      onError: () => undefined,
      leaseSeconds,
    };
    const finished = campaign(client, election, async (leading) => {
      log.push(`${who} leads`);
      await new Promise((resolve) => leading.addEventListener('abort', resolve));
      await sleep(300);
      log.push(`${who} stopped`);
    });
    return { relay, stop, finished };
  }

  test('has one leader, who hands over at shutdown once its work has stopped', async (context) => {
    const [namespace, log] = [await cluster.namespace(), [] as string[]];
    // A Lease that would outlast the test, unless it is released.
    const first = await candidate(context, namespace, log, 'first', 600);
    await context.expect.poll(() => log).toEqual(['first leads']);
    await candidate(context, namespace, log, 'second', 6);
    await sleep(1000);
    first.stop.abort();
    await first.finished;
    await context.expect.poll(() => log).toEqual(['first leads', 'first stopped', 'second leads']);
  });

  test('makes a leader that is cut off stop before another begins', async (context) => {
    const [namespace, log] = [await cluster.namespace(), [] as string[]];
    const first = await candidate(context, namespace, log, 'first', 6);
    await context.expect.poll(() => log).toEqual(['first leads']);
    await candidate(context, namespace, log, 'second', 6);
    first.relay.stall();
    await context.expect.poll(() => log).toEqual(['first leads', 'first stopped', 'second leads']);
    expect(await admin.get(leases, { namespace, name: 'leader' })).toMatchObject({
      spec: { leaseTransitions: 1 },
    });
  });

  test('releases the Lease and rejects when the work fails', async () => {
    const at = { namespace: await cluster.namespace(), name: 'leader' };
    const election = { ...at, signal: new AbortController().signal, onError: () => undefined };
    await expect(campaign(admin, election, () => Promise.reject(new Error('Broken.')))).rejects.toThrow(
      'Broken.',
    );
    expect(await admin.get(leases, at)).toMatchObject({ spec: { holderIdentity: '' } });
  });
});

test('after an API server restart that lost its place, a watch lists again and delivers what was removed', async (context) => {
  const removed: (string | undefined)[] = [];
  const { relay, begin, put, remove, names, errors } = await watched(context, (sink) => ({
    ...sink,
    remove(object) {
      removed.push(object.metadata.uid);
      sink.remove(object);
    },
  }));
  const [, gone, replaced] = [await put('kept'), await put('gone'), await put('replaced')];
  const { synced, fresh } = begin();
  await synced;

  relay.stall();
  await Promise.all([remove('gone'), remove('replaced'), put('added')]);
  await put('replaced');
  await cluster.apiServer.restart();
  relay.resume();

  await expect.poll(names).toEqual(['added', 'kept', 'replaced']);
  await expect.poll(fresh).toBe(true);
  expect(errors).toContainEqual(expect.objectContaining({ status: 410 }));
  expect(removed).toEqual([replaced.metadata.uid, gone.metadata.uid]);
});
