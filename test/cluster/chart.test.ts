import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { componentUser, serviceAccountUser } from '../../src/api/names.ts';
import {
  configMaps,
  crds,
  deployments,
  jobs,
  type KubeObject,
  namespaces,
  pods,
  secrets,
} from '../../src/api/resources.ts';
import { findPrograms, HELM } from '../../src/dev/programs.ts';
import { CERTS, SECRET } from '../../src/install/key-store.ts';
import { mutatingWebhooks, validatingWebhooks } from '../../src/install/resources.ts';
import { SELF_MANAGED } from '../../src/install/serving-certificate.ts';
import { REMIT, startCluster } from '../support/cluster.ts';
import { run } from '../support/run.ts';

const programs = await findPrograms(HELM);
const cluster = await startCluster({ servers: [] });
afterAll(cluster.stop);
const { admin, kubeconfig, pki } = cluster;

const CHART = 'charts/remit';
const namespace = 'remit-system';

interface Workload extends KubeObject {
  spec: { template: { spec: { containers: [{ args: string[] }]; volumes?: object[] } } };
}

function helm(...args: string[]): Promise<string> {
  const env = { ...process.env, KUBECONFIG: kubeconfig, HOME: join(cluster.dir, 'helm') };
  return run(programs.helm, [...args, '-n', namespace], { env });
}

const render = async (...args: string[]) =>
  parseAllDocuments(await helm('template', 'remit', CHART, ...args)).map(
    (document) => document.toJS() as KubeObject,
  );

/** There is no node, so the test runs what the chart's Job would, under its account. */
async function runCertsJob(...more: string[]) {
  const [job] = await admin.list<Workload>({ resource: jobs, namespace });
  const args = job?.spec.template.spec.containers[0].args ?? [];
  const identity = ['--kubeconfig', kubeconfig, '--as', serviceAccountUser(namespace, CERTS)];
  return run(process.execPath, [REMIT, ...args, ...identity, ...more]);
}

async function keyMaterial() {
  const stored = await admin.list<KubeObject & { data: Record<string, string> }>({
    resource: secrets,
    namespace,
    labelSelector: 'app.kubernetes.io/part-of=remit',
  });
  const configurations = await Promise.all(
    [mutatingWebhooks, validatingWebhooks].map((resource) =>
      admin.get<{ webhooks: { clientConfig: { caBundle?: string } }[] }>(resource, { name: 'remit' }),
    ),
  );
  const bundles = configurations
    .flatMap((found) => found?.webhooks ?? [])
    .map((w) => w.clientConfig.caBundle ?? '');
  return {
    secrets: Object.fromEntries(stored.map(({ metadata, data }) => [metadata.name, data])),
    bundles: [...new Set(bundles)].map((bundle) => Buffer.from(bundle, 'base64').toString()),
  };
}

describe.concurrent('rendering', () => {
  test('passes helm lint', async () => {
    expect(await helm('lint', '--strict', CHART)).toContain('0 chart(s) failed');
  });

  test('gives the same objects every time, and neither a Secret nor a policy', async () => {
    const [first, second] = await Promise.all([render(), render()]);
    expect(first).toEqual(second);
    expect(first.filter(({ kind }) => /^Secret$|AgentPolicy$/.test(kind))).toEqual([]);
  });

  test.each([
    ['webhook.replica=3', 'replica'],
    ['tls.mode=manual', '/tls/mode'],
    ['tls.mode=secret', '/tls/secret/name'],
    ['webhook.clientCA=ca.crt', '/webhook/clientCA'],
  ])('refuses %s', async (value, field) => {
    await expect(render('--set', value)).rejects.toThrow(field);
  });

  test('passes each server only flags that it has', async () => {
    const objects = await render('--set-file', `webhook.clientCA=${pki.caFile}`);
    const servers = objects.filter(({ kind }) => kind === 'Deployment') as Workload[];
    expect(servers).toHaveLength(3);
    for (const server of servers) {
      const [command = '', ...flags] = server.spec.template.spec.containers[0].args;
      const usage = await run(process.execPath, [REMIT, command, '--help']);
      for (const flag of flags) expect(usage).toContain(`${flag.replace(/=.*/, '')} `);
    }
  });

  test('gives a server extra flags, variables and volumes', async () => {
    const extras = {
      extraArgs: ['--tls-cert=/etc/remit/tls/tls.crt'],
      extraEnv: [{ name: 'A', value: 'b' }],
      extraVolumes: { tls: { secret: { secretName: 'mine' } } },
    };
    const objects = await render(
      '--set-json',
      `gateway=${JSON.stringify(extras)}`,
      '-s',
      'templates/gateway.yaml',
    );
    expect((objects.find(({ kind }) => kind === 'Deployment') as Workload).spec.template.spec).toMatchObject({
      containers: [
        {
          args: expect.arrayContaining(extras.extraArgs),
          env: extras.extraEnv,
          volumeMounts: expect.arrayContaining([
            { name: 'tls', mountPath: '/etc/remit/tls', readOnly: true },
          ]),
        },
      ],
      volumes: expect.arrayContaining([{ name: 'tls', ...extras.extraVolumes.tls }]),
    });
  });

  test('alerts on, and documents, only metrics that the servers have', async () => {
    const objects = await render('--set', 'monitoring.alerts=true,monitoring.serviceMonitor=true');
    const monitoring = objects.filter(({ apiVersion }) => apiVersion.startsWith('monitoring.coreos.com/'));
    expect(monitoring.map(({ kind }) => kind).sort()).toEqual(['PrometheusRule', 'ServiceMonitor']);
    const mentions = JSON.stringify(monitoring) + (await readFile('docs/operations.md', 'utf8'));
    const named = new Set(mentions.match(/remit_\w+/g)?.map((name) => name.replace(/_bucket$/, '')));
    const registered = await run('grep', ['-rhoE', "'remit_[a-z_]+'", 'src']);
    expect(named.size).toBeGreaterThan(10);
    expect([...named].filter((name) => !registered.includes(`'${name}'`))).toEqual([]);
  });

  test('mounts the private stamp keys in the webhook alone', async () => {
    const holders = (await render()).filter((object) =>
      JSON.stringify(object).includes(`"secretName":"${SECRET.stampKeys}"`),
    );
    expect(holders.map(({ metadata }) => metadata.name)).toEqual(['remit-webhook']);
  });

  test("with cert-manager, asks for the Service's name and for the authority to be injected", async () => {
    const objects = await render('-f', 'webhook-certs/cert-manager.yaml');
    expect(objects.filter(({ apiVersion }) => apiVersion.startsWith('cert-manager.io/'))).toMatchObject([
      {
        metadata: { name: 'remit-webhook' },
        spec: {
          secretName: SECRET.serving,
          dnsNames: ['remit-webhook.remit-system.svc'],
          issuerRef: { name: 'internal-ca' },
        },
      },
    ]);
    const injected = { 'cert-manager.io/inject-ca-from': 'remit-system/remit-webhook', [SELF_MANAGED]: '' };
    const configurations = objects.filter(({ kind }) => kind.endsWith('WebhookConfiguration'));
    expect(configurations.map(({ metadata }) => metadata.annotations)).toEqual([injected, injected]);
  });
});

describe('a release', () => {
  test('installs under Pod Security restricted', async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await admin.patch(namespaces, { name: namespace }, { metadata: { labels } });
    // The cluster already has the CRDs and RBAC, as `remit dev` installs them.
    expect(await helm('install', 'remit', CHART, '--take-ownership', '--force-conflicts')).toContain(
      'kubectl apply -f policies/',
    );
    const running = async () =>
      (await admin.list({ resource: pods, namespace })).map(
        (pod) => pod.metadata.labels?.['app.kubernetes.io/name'],
      );
    await expect
      .poll(async () => (await running()).filter((name) => name !== CERTS))
      .toEqual(['remit-gateway', 'remit-gateway', 'remit-reconciler', 'remit-webhook', 'remit-webhook']);
    await expect.poll(running).toContain(CERTS);
  });

  test('gets keys and a trusted certificate from its Job', async () => {
    await runCertsJob();
    const { secrets, bundles } = await keyMaterial();
    expect(Object.keys(secrets).sort()).toEqual(Object.values(SECRET).sort());
    expect(secrets[SECRET.stampKeys]).not.toEqual(secrets[SECRET.tokenKeys]);
    expect(bundles).toHaveLength(1);
    const serving = new X509Certificate(Buffer.from(secrets[SECRET.serving]?.['tls.crt'] ?? '', 'base64'));
    expect(serving.verify(new X509Certificate(bundles[0] ?? '').publicKey)).toBe(true);
    expect(serving.subjectAltName).toBe('DNS:remit-webhook.remit-system.svc');
  });

  test('shows anyone the public stamp keys, and no private part', async () => {
    const published = await cluster.as('anyone').get(configMaps, { namespace, name: 'remit-stamp-keys' });
    expect(JSON.stringify(published)).toContain('kid');
    expect(JSON.stringify(published)).not.toContain('\\"d\\"');
  });

  test('keeps its authority and keys through upgrades, reruns and a GitOps sync', async () => {
    const before = await keyMaterial();
    await helm('upgrade', 'remit', CHART, '--set', 'logLevel=debug');
    expect(await keyMaterial()).toEqual(before);
    expect(await runCertsJob()).toBe('Certificates and keys are up to date.\n');
    const input = await helm('template', 'remit', CHART, '-s', 'templates/webhook-configurations.yaml');
    for (const style of [['--server-side'], []]) {
      expect(await cluster.kubectl(['apply', ...style, '-f', '-'], { input })).toMatchObject({ status: 0 });
      expect(await keyMaterial()).toEqual(before);
    }
  });

  test('is safe from `remit certs` aimed at another namespace', async () => {
    const before = await keyMaterial();
    const args = ['certs', '--kubeconfig', kubeconfig, '--system-namespace', 'default'];
    await expect(run(process.execPath, [REMIT, ...args])).rejects.toThrow(
      'Remit is installed in remit-system',
    );
    expect(await keyMaterial()).toEqual(before);
  });

  test("keeps the reconciler from starting or entering a pod in Remit's namespace", async () => {
    const as = componentUser('reconciler', namespace);
    const create = (where: string) => [
      'create',
      'job',
      'dyn-a',
      '--image=a',
      '--dry-run=server',
      '-n',
      where,
    ];
    const refused = { status: 1, stderr: expect.stringContaining("Remit's own namespace") };
    expect(await cluster.kubectl(create('default'), { as })).toMatchObject({ status: 0 });
    expect(await cluster.kubectl(create(namespace), { as })).toMatchObject(refused);
    expect(
      await cluster.kubectl(['exec', '-n', namespace, 'deploy/remit-webhook', '--', 'true'], { as }),
    ).toMatchObject(refused);
  });

  test("can change to the administrator's own certificate, which the Job then leaves alone", async () => {
    const mine = join(cluster.dir, 'mine');
    await run('webhook-certs/own-certificate.sh', [mine]);
    const ca = await readFile(join(mine, 'ca.crt'), 'utf8');
    const serving = new X509Certificate(await readFile(join(mine, 'tls.crt')));
    expect(serving.verify(new X509Certificate(ca).publicKey)).toBe(true);
    expect(serving.subjectAltName).toBe('DNS:remit-webhook.remit-system.svc');

    const values = [
      '--set',
      'tls.mode=secret,tls.secret.name=mine',
      '--set-file',
      `tls.secret.ca=${mine}/ca.crt`,
    ];
    await helm('upgrade', 'remit', CHART, ...values, '--force-conflicts');
    const webhook = await admin.get<Workload>(deployments, { namespace, name: 'remit-webhook' });
    expect(webhook?.spec.template.spec.volumes).toContainEqual({
      name: 'tls',
      secret: expect.objectContaining({ secretName: 'mine' }),
    });
    await runCertsJob();
    await expect(runCertsJob('--rotate', 'ca')).rejects.toThrow("not Remit's to rotate");
    expect((await keyMaterial()).bundles).toEqual([ca]);
  });

  test('uninstalls with no webhook running, and leaves the CRDs and keys', async () => {
    const before = await keyMaterial();
    await helm('uninstall', 'remit');
    expect(await keyMaterial()).toEqual({ secrets: before.secrets, bundles: [] });
    const kept = await admin.list({ resource: crds });
    expect(kept.filter(({ metadata }) => !metadata.deletionTimestamp)).toHaveLength(5);
  });
});
