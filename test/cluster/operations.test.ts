import { X509Certificate } from 'node:crypto';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { decodeProtectedHeader } from 'jose';
import { afterAll, expect, test } from 'vitest';
import { PUBLIC_KEYS, STAMPED } from '../../src/api/names.ts';
import { configMaps, type KubeObject, platformPolicies, requests } from '../../src/api/resources.ts';
import { installWebhooks } from '../../src/dev/install.ts';
import { createPki } from '../../src/dev/pki.ts';
import type { Server } from '../../src/dev/servers.ts';
import { until } from '../../src/dev/until.ts';
import { DAY_MS, issueCertificate } from '../../src/install/certificates.ts';
import { readSecret, SECRET, type Upkeep, writeSecret } from '../../src/install/key-store.ts';
import { maintainCertificate, readConfigurations } from '../../src/install/serving-certificate.ts';
import { KEY_USES, maintainKeys } from '../../src/install/signing-keys.ts';
import { parseKeys } from '../../src/signing/keys.ts';
import { startCluster } from '../support/cluster.ts';
import { mount } from '../support/mount.ts';
import { startRelay } from '../support/relay.ts';

// Two webhook replicas behind a relay that stands for their Service, with the test as their kubelet.

/** The example files for authenticating the API server, adapted to this cluster. Gives the flags that use them. */
async function clientAuthentication() {
  const dir = await mkdtemp(join(tmpdir(), 'remit-client-auth-'));
  afterAll(() => rm(dir, { recursive: true }));
  const pki = await createPki(dir);
  await pki.issue('client', { name: 'kube-apiserver' });
  for (const file of ['admission.yaml', 'kubeconfig.yaml']) {
    const example = await readFile(`webhook-certs/client-auth/${file}`, 'utf8');
    await pki.write(
      file,
      example.replaceAll('/etc/kubernetes/remit', dir).replace('remit-webhook.remit-system.svc', "'*'"),
    );
  }
  return {
    'kube-apiserver': [`--admission-control-config-file=${dir}/admission.yaml`],
    webhook: [`--client-ca=${pki.caFile}`],
  };
}

const cluster = await startCluster({
  servers: [],
  flags: await clientAuthentication(),
  async seed({ admin }) {
    const spec = { namespacePolicy: 'optional', allow: [{ name: 'images', images: ['*'] }] };
    await admin.create(platformPolicies, { metadata: { name: 'open' }, spec });
  },
});
afterAll(cluster.stop);
const { admin } = cluster;
const namespace = await cluster.namespace();
const alice = cluster.as('alice');

let endpoints: Server[] = [cluster.webhook];
let turn = 0;
const service = await startRelay(() => endpoints[turn++ % endpoints.length]?.url ?? '');
afterAll(service.close);
await installWebhooks(admin, service.url, cluster.pki.authority.cert);

const upkeep = (settle = () => Promise.resolve()): Upkeep => ({
  client: admin,
  namespace: 'remit-system',
  settle,
  report: () => undefined,
});
const stored = (name: string) => readSecret(upkeep(), name) as Promise<Record<string, string>>;
const renew = async (settle?: () => Promise<void>, authority = false) =>
  maintainCertificate(upkeep(settle), (await readConfigurations(upkeep())) ?? [], {
    authority,
    serving: false,
  });

await renew();
await maintainKeys(upkeep(), KEY_USES['stamp-keys'], false);

async function pod(name: string, flags: string[] = []) {
  const dir = join(cluster.dir, name);
  const mounted = new Map<string, string>();
  const file = (secret: string, key: string) => join(dir, secret, key);
  const server = await cluster.replica('webhook', [
    `--tls-cert=${file(SECRET.serving, 'tls.crt')}`,
    `--tls-key=${file(SECRET.serving, 'tls.key')}`,
    `--stamp-keys=${file(SECRET.stampKeys, 'jwks.json')}`,
    ...flags,
  ]);
  const count = (message: string) => server.log().split(message).length - 1;

  /** Mounts the Secrets as they are now, and waits for the server to react to each change. */
  async function refresh(reaction = 'reloaded'): Promise<void> {
    for (const secret of [SECRET.serving, SECRET.stampKeys]) {
      const data = await stored(secret);
      const [before, reactions] = [mounted.get(secret), count(reaction)];
      if (before === JSON.stringify(data)) continue;
      mounted.set(secret, JSON.stringify(data));
      await mount(join(dir, secret), data);
      if (before) await expect.poll(() => count(reaction)).toBeGreaterThan(reactions);
    }
  }
  await refresh();
  return { ...server, refresh };
}

const [a, b] = [await pod('a', ['--drain-seconds=2']), await pod('b', ['--drain-seconds=2'])];
await Promise.all([a.start(), b.start()]);
endpoints = [a, b];

const create = (dryRun = true) =>
  alice.create(
    requests,
    {
      metadata: { namespace, generateName: 'load-' },
      spec: { agent: { image: { containerImage: 'example/a:1' } } },
    },
    { dryRun },
  );
await until('the first admission', create);

const kidOf = ({ metadata }: KubeObject) =>
  decodeProtectedHeader(metadata.annotations?.[STAMPED.stamp] ?? '').kid;
const readiness = async ({ healthUrl }: Server) => (await fetch(`${healthUrl}/readyz`)).text();

async function servedUntil({ healthUrl }: Server): Promise<number> {
  const metrics = await (await fetch(`${healthUrl}/metrics`)).text();
  return Number(/^remit_certificate_expiry_timestamp_seconds (\d+)/m.exec(metrics)?.[1]) * 1000;
}

/** One replica after the other, so that for a while they differ. */
async function refreshPods(reaction?: string): Promise<void> {
  await a.refresh(reaction);
  await b.refresh(reaction);
}

/** Creates requests from four callers for as long as `change` takes, and expects every one to be admitted. */
async function underLoad(change: () => Promise<void>): Promise<void> {
  const finished = new AbortController();
  const failures: unknown[] = [];
  let admitted = 0;
  const callers = Array.from({ length: 4 }, async () => {
    while (!finished.signal.aborted) {
      await create().then(
        () => admitted++,
        (error: unknown) => failures.push(error),
      );
      await sleep(50);
    }
  });
  await change().finally(() => finished.abort());
  await Promise.all(callers);
  expect(failures).toEqual([]);
  expect(admitted).toBeGreaterThan(4);
}

/** Kept connections would hide a certificate that the API server does not trust. */
async function expectNewConnectionsToWork(): Promise<void> {
  for (const server of [a, b]) {
    endpoints = [server];
    service.cut();
    await expect.poll(() => create().then(() => true)).toBe(true);
  }
  endpoints = [a, b];
}

test('a certificate that is about to expire is renewed, a mismatched pair is ignored, and no create fails', async () => {
  const { 'tls.crt': cert = '', 'tls.key': key = '' } = await stored(SECRET.authority);
  const soon = new Date(Date.now() + 10 * DAY_MS);
  const expiring = await issueCertificate({ cert, key }, { name: 'webhook', hosts: ['127.0.0.1'] }, soon);

  await underLoad(async () => {
    await writeSecret(upkeep(), SECRET.serving, { 'tls.crt': expiring.cert, 'tls.key': key });
    await refreshPods('keeping the last good version');
    expect(await servedUntil(a)).toBeGreaterThan(Date.now() + 80 * DAY_MS);

    await writeSecret(upkeep(), SECRET.serving, { 'tls.crt': expiring.cert, 'tls.key': expiring.key });
    await refreshPods();
    expect(await servedUntil(a)).toBeLessThanOrEqual(soon.getTime());

    await renew();
    await refreshPods();
    expect(await servedUntil(a)).toBeGreaterThan(Date.now() + 80 * DAY_MS);
  });
  expect((await stored(SECRET.authority))['tls.crt']).toBe(cert);
  await expectNewConnectionsToWork();
});

test('a new authority is trusted before it is used, and the old one until it is not, even across a crash', async () => {
  const old = new X509Certificate((await stored(SECRET.authority))['tls.crt'] ?? '');
  const steps: object[] = [];
  async function observe(): Promise<void> {
    const [mutating] = (await readConfigurations(upkeep())) ?? [];
    const bundle = Buffer.from(
      mutating?.stored.webhooks[0]?.clientConfig.caBundle ?? '',
      'base64',
    ).toString();
    const serving = new X509Certificate((await stored(SECRET.serving))['tls.crt'] ?? '');
    steps.push({
      trusted: bundle.split('BEGIN').length - 1,
      serving: serving.verify(old.publicKey) ? 'old' : 'new',
    });
  }

  await underLoad(async () => {
    await expect(renew(() => Promise.reject(new Error('Crash.')), true)).rejects.toThrow('Crash.');
    await renew(async () => {
      await observe();
      await Promise.all([refreshPods(), sleep(1500)]);
    });
    await observe();
  });
  expect(steps).toEqual([
    { trusted: 2, serving: 'old' },
    { trusted: 2, serving: 'new' },
    { trusted: 1, serving: 'new' },
  ]);
  await expectNewConnectionsToWork();
});

test('a new stamp key is published before it signs, and stamps of the old one are still honoured', async () => {
  async function published() {
    const at = { namespace: 'remit-system', name: PUBLIC_KEYS.configMap };
    return (await admin.get<{ data: Record<string, string> }>(configMaps, at))?.data[PUBLIC_KEYS.key] ?? '';
  }
  const before = await create(false);
  let staged: string[] = [];

  await underLoad(async () => {
    const crash = () => Promise.reject(new Error('Crash.'));
    await expect(maintainKeys(upkeep(crash), KEY_USES['stamp-keys'], true)).rejects.toThrow('Crash.');
    const settle = async () => {
      await refreshPods();
      staged = parseKeys(await published()).keys.map(({ kid }) => kid);
      expect(kidOf(await create())).toBe(kidOf(before));
    };
    await maintainKeys(upkeep(settle), KEY_USES['stamp-keys'], false);
    await refreshPods();
  });

  const after = await create(false);
  expect(staged).toEqual([kidOf(before), kidOf(after)]);
  const { keys } = parseKeys((await stored(SECRET.stampKeys))['jwks.json'] ?? '');
  expect(keys.map(({ d }) => d !== undefined)).toEqual([true, false]);

  const file = await cluster.pki.write('published.json', await published());
  const reconciler = await cluster.replica('reconciler', [`--stamp-public-keys=${file}`]);
  await reconciler.start();
  for (const { metadata } of [before, after]) {
    await expect.poll(() => admin.get(requests, metadata)).toHaveProperty('status.admitted');
  }
  await reconciler.stop();
});

test('a rolling restart fails no create', async () => {
  await underLoad(async () => {
    for (const [leaving, staying] of [
      [a, b],
      [b, a],
    ] as const) {
      endpoints = [staying];
      const stopped = leaving.stop();
      await expect.poll(() => readiness(leaving), { interval: 20 }).toContain('shutting down');
      expect(await stopped).toBe(0);
      await leaving.start();
      endpoints = [a, b];
    }
  });
});

test('a replica that cannot see the cluster is unready and refuses, until it has caught up', async ({
  onTestFinished,
}) => {
  const link = await startRelay(() => cluster.apiUrl);
  onTestFinished(link.close);
  const kubeconfig = await link.kubeconfig(join(cluster.dir, 'webhook.kubeconfig'));
  const replica = await pod('c', [`--kubeconfig=${kubeconfig}`, '--stale-seconds=6']);
  const outcome = () => create().then(() => 'admitted', String);
  endpoints = [replica];
  service.cut();

  link.stall();
  await replica.start({ wait: false });
  await expect.poll(() => readiness(replica)).toContain('cache of platformagentpolicies');
  expect(await outcome()).not.toBe('admitted');
  link.resume();
  link.cut();
  await replica.ready();
  await expect.poll(outcome).toBe('admitted');

  link.stall();
  await admin.delete(platformPolicies, { name: 'open' });
  await expect.poll(() => readiness(replica)).toContain('cache of platformagentpolicies');
  expect(await outcome()).toMatch(/denied the request/);
  link.resume();
  await replica.ready();
  await expect.poll(outcome).toContain('NoPlatformPolicy');
});

test('the webhook is ready again after the API server restarts, and sees new policy', async () => {
  endpoints = [a, b];
  await cluster.apiServer.restart();
  const spec = { namespacePolicy: 'optional', allow: [{ name: 'images', images: ['example/other'] }] };
  await expect
    .poll(() => admin.apply(platformPolicies, { metadata: { name: 'narrow' }, spec }))
    .toBeDefined();
  await expect.poll(() => create().catch(String)).toContain('ImageNotAllowed');
  await Promise.all([a.ready(), b.ready()]);
});
