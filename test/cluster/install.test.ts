import { afterAll, describe, expect, test } from 'vitest';
import { ANNOTATION, type Component, componentUser, FINALIZER, LINEAGE_LABEL } from '../../src/api/names.ts';
import { accessReviews, namespacePolicies, requests } from '../../src/api/resources.ts';
import { installWebhooks } from '../../src/dev/install.ts';
import { startCluster } from '../support/cluster.ts';

const cluster = await startCluster({ servers: [] });
afterAll(cluster.stop);
const { admin } = cluster;

const namespace = await cluster.namespace();
const at = (name: string) => ({ namespace, name });
const spec = { agent: { image: { containerImage: 'example/a:1' } }, task: { prompt: 'Go.' } };
const stamped = (name: string, more = {}) =>
  admin.create(requests, {
    metadata: {
      ...at(name),
      annotations: { [ANNOTATION.stamp]: 'stamp' },
      labels: { [LINEAGE_LABEL.parentAgent]: 'parent' },
      finalizers: [FINALIZER],
    },
    spec: { ...spec, ...more },
  });

await stamped('running');
await stamped('cancelled', { cancellation: { requested: true } });
await stamped('doomed');
await admin.create(requests, { metadata: at('bare'), spec });
await admin.create(namespacePolicies, { metadata: at('team'), spec: {} });
await installWebhooks(admin, cluster.webhook.url, cluster.pki.authority.cert);

const CALLED = 'failed calling webhook';
const change = (name: string, patch: object) => admin.patch(requests, at(name), patch, { dryRun: true });

describe.concurrent('while the webhook is down', () => {
  test('a create is refused', async () => {
    await expect(stamped('new')).rejects.toThrow(CALLED);
  });

  test.each<[string, string, object]>([
    ['cancelling', 'running', { spec: { cancellation: { requested: true, reason: 'Enough.' } } }],
    [
      'cancelling a request that has no metadata of ours',
      'bare',
      { spec: { cancellation: { requested: true } } },
    ],
    ["changing a cancellation's reason", 'cancelled', { spec: { cancellation: { reason: 'Other.' } } }],
    [
      "adding one's own label and annotation",
      'running',
      { metadata: { labels: { a: 'b' }, annotations: { a: 'b' } } },
    ],
    ['adding the finalizer', 'bare', { metadata: { finalizers: [FINALIZER] } }],
  ])('%s works', async (_, name, patch) => {
    expect(await change(name, patch)).toMatchObject(patch);
  });

  test.each<[string, string, object]>([
    ['changing the spec', 'running', { spec: { agent: { image: { containerImage: 'example/b:1' } } } }],
    ['adding to the spec', 'running', { spec: { mode: 'subagent' } }],
    ['removing from the spec', 'running', { spec: { task: null } }],
    [
      'changing the spec while cancelling',
      'running',
      { spec: { mode: 'subagent', cancellation: { requested: true } } },
    ],
    ['taking a cancellation back', 'cancelled', { spec: { cancellation: { requested: false } } }],
    ['removing a cancellation', 'cancelled', { spec: { cancellation: null } }],
    ['removing all annotations', 'running', { metadata: { annotations: null } }],
    ['removing all labels', 'running', { metadata: { labels: null } }],
    ['removing the finalizer', 'running', { metadata: { finalizers: null } }],
    ...Object.values(ANNOTATION).map((key): [string, string, object] => [
      `setting ${key}`,
      'bare',
      { metadata: { annotations: { [key]: '' } } },
    ]),
    ...Object.values(LINEAGE_LABEL).map((key): [string, string, object] => [
      `setting ${key}`,
      'running',
      { metadata: { labels: { [key]: 'other' } } },
    ]),
  ])('%s is refused', async (_, name, patch) => {
    await expect(change(name, patch)).rejects.toThrow(CALLED);
  });

  test('a request can be deleted, and its finalizer then removed', async () => {
    await admin.delete(requests, at('doomed'));
    await admin.patch(requests, at('doomed'), { metadata: { finalizers: null } });
    expect(await admin.get(requests, at('doomed'))).toBeUndefined();
  });

  test('only the reconciler writes status', async () => {
    const write = (client: typeof admin) =>
      client.patch(
        requests,
        at('running'),
        { status: { phase: 'Failed' } },
        { subresource: 'status', dryRun: true },
      );
    await expect(write(admin)).rejects.toThrow(CALLED);
    const written = await write(cluster.as(componentUser('reconciler', 'remit-system')));
    expect(written.status).toEqual({ phase: 'Failed' });
  });

  test('a policy can be labelled and deleted, but not changed', async () => {
    const edit = (patch: object) => admin.patch(namespacePolicies, at('team'), patch);
    await expect(edit({ spec: { match: 'false' } })).rejects.toThrow(CALLED);
    await edit({ metadata: { labels: { a: 'b' } } });
    expect(await admin.delete(namespacePolicies, at('team'))).toBe(true);
  });
});

describe.concurrent('RBAC', () => {
  async function can(component: Component, verb: string, target: string): Promise<boolean> {
    const [resource, subresource] = target.split('/');
    const group = resource === 'secrets' ? '' : 'agent.rossoctl.dev';
    const resourceAttributes = { namespace: 'remit-system', verb, group, resource, subresource };
    const { status } = await admin.create<{ status: { allowed: boolean } }>(accessReviews, {
      spec: { user: componentUser(component, 'remit-system'), resourceAttributes },
    });
    return status.allowed;
  }

  const whoCan = async (verb: string, target: string) => {
    const all = ['webhook', 'reconciler', 'gateway'] as const;
    const answers = await Promise.all(all.map((component) => can(component, verb, target)));
    return all.filter((_, index) => answers[index]);
  };

  test.each(['get', 'list', 'watch', 'update', 'patch'])('no server can %s a Secret', async (verb) => {
    expect(await whoCan(verb, 'secrets')).toEqual([]);
  });

  test.each([
    ['patch', 'dynamicagentrequests/status', ['reconciler']],
    ['update', 'spawnledgers', ['reconciler']],
    ['create', 'dynamicagentrequests', ['gateway']],
    ['approve', 'dynamicagentrequests', []],
    ['patch', 'platformagentpolicies', []],
    ['patch', 'agentpolicies', []],
  ])('%s on %s is for %j', async (verb, target, servers) => {
    expect(await whoCan(verb, target)).toEqual(servers);
  });
});
