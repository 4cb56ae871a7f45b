import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { customResourceDefinitions } from '../api/crds.ts';
import { type Component, DEFAULT_SYSTEM_NAMESPACE } from '../api/names.ts';
import { type KubeObject, serviceAccounts } from '../api/resources.ts';
import { connect, type KubeClient } from '../kube/client.ts';
import { generateKeys, type KeySet, publicKeys } from '../signing/keys.ts';
import { type ControlPlane, prepareControlPlane } from './control-plane.ts';
import { type Daemon, daemons, type Daemons, flags } from './daemon.ts';
import { installAccounts, installCrds, installWebhooks } from './install.ts';
import { type Kubectl, kubectlFor } from './kubectl.ts';
import { createPki, type Pki } from './pki.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { findPrograms, KUBERNETES } from './programs.ts';
import { defineServer, freePorts, type Server, type Setting, urlsOf } from './servers.ts';

export interface DevOptions {
  /** An existing folder, given by its absolute path. */
  dir: string;
  /** The script of the `remit` command. */
  remit: string;
  /** Which servers to start; all unless stated. Without the webhook, its configurations are left out too. */
  servers?: Component[];
  /** More flags for the servers and the control plane. They win over the usual ones. */
  flags?: Partial<Record<Component | keyof ControlPlane['flags'], string[]>>;
  /** More CustomResourceDefinitions. */
  crds?: KubeObject[];
  /** Runs before the servers start, so what it creates is in their caches from the first request. */
  seed?: (cluster: { admin: KubeClient; kubectl: Kubectl }) => Promise<void>;
  /** Abandons the start. */
  signal?: AbortSignal;
  /** Hears of progress, and of processes that end unasked. */
  report?: (message: string) => void;
}

export interface DevCluster extends Setting, Record<Component, Server> {
  /** Of a cluster administrator. */
  kubeconfig: string;
  kubectl: Kubectl;
  kubectlPath: string;
  apiServer: Daemon;
  /** The private key sets. */
  keys: { stamp: KeySet; token: KeySet };
  /** Another replica, on ports of its own. It is not started yet. */
  replica: (component: Component, flags?: string[]) => Promise<Server>;
  /** Ends every process. */
  stop: () => Promise<void>;
}

/** A real control plane on loopback, with Remit's servers as separate processes under the chart's RBAC. */
export async function startDevCluster(options: DevOptions): Promise<DevCluster> {
  const group = daemons(options.report);
  const etcdData = await mkdtemp(join(options.dir, 'etcd-'));
  const stop = async () => {
    await group.killAll();
    await rm(etcdData, { recursive: true, force: true });
  };
  const abandoned = new Promise<never>((_, reject) => {
    options.signal?.addEventListener('abort', () => reject(new Error('Interrupted.')));
  });
  try {
    return { ...(await Promise.race([assemble(options, group, etcdData), abandoned])), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function assemble(
  options: DevOptions,
  group: Daemons,
  etcdData: string,
): Promise<Omit<DevCluster, 'stop'>> {
  const { dir, remit, servers: wanted = ['webhook', 'reconciler', 'gateway'] } = options;
  const pki = await createPki(join(dir, 'pki'));
  const { controllers, ...plane } = await startApiServer(options, group, pki, etcdData);
  const { admin } = plane;

  const keys = { stamp: await generateKeys(), token: await generateKeys() };
  // Before the controller manager: its garbage collector is slow to notice kinds that come later.
  await installCrds(admin, [...customResourceDefinitions(), ...(options.crds ?? [])]);
  await controllers.start({ wait: false });
  await installAccounts(admin, publicKeys(keys.stamp));
  await options.seed?.(plane);

  const ports = { webhook: await freePorts(), reconciler: await freePorts(), gateway: await freePorts() };
  const { url: gatewayUrl, proxyUrl } = urlsOf('gateway', ports.gateway);
  const files = {
    webhookTls: await pki.issue('webhook', { name: 'remit-webhook', hosts: [LOOPBACK] }),
    stampKeys: await pki.write('stamp-keys.json', JSON.stringify(keys.stamp)),
    stampPublicKeys: await pki.write('stamp-public-keys.json', JSON.stringify(publicKeys(keys.stamp))),
    tokenKeys: await pki.write('token-keys.json', JSON.stringify(keys.token)),
  };
  const setting: Setting = { ...plane, dir, remit, pki, files, gatewayUrl, proxyUrl };
  const define = (
    component: Component,
    name: string = component,
    at = ports[component],
    more: string[] = [],
  ) =>
    defineServer(setting, group, {
      component,
      name,
      ports: at,
      extra: [...(options.flags?.[component] ?? []), ...more],
    });
  const servers = {
    webhook: await define('webhook'),
    reconciler: await define('reconciler'),
    gateway: await define('gateway'),
  };

  if (wanted.includes('webhook')) await installWebhooks(admin, servers.webhook.url, pki.authority.cert);
  await Promise.all([controllers.ready(), ...wanted.map((component) => servers[component].start())]);

  let replicas = 1;
  return {
    ...plane,
    ...setting,
    ...servers,
    keys,
    replica: async (component, more) =>
      define(component, `${component}-${++replicas}`, await freePorts(), more),
  };
}

async function startApiServer(
  { dir, report, signal, flags: more }: DevOptions,
  group: Daemons,
  pki: Pki,
  etcdData: string,
) {
  const programs = await findPrograms(KUBERNETES, report, signal);
  const ports = { api: await freePort(), etcd: await freePort(), etcdPeer: await freePort() };
  const { url, kubeconfig, flags: all } = await prepareControlPlane(pki, { dir, etcdData, ports });
  const admin = connect({ kubeconfig });
  const add = (name: keyof typeof all, isReady: () => Promise<boolean>) =>
    group.add({
      name,
      dir,
      command: [programs[name], ...flags(all[name]), ...(more?.[name] ?? [])],
      isReady,
    });

  const apiReady = async () =>
    (await text(await admin.stream({ path: '/readyz', timeoutMs: 5000 }))) === 'ok';
  const apiServer = add('kube-apiserver', apiReady);
  await Promise.all([add('etcd', apiReady).start(), apiServer.start()]);

  const account = { namespace: DEFAULT_SYSTEM_NAMESPACE, name: 'default' };
  return {
    apiUrl: url,
    kubeconfig,
    admin,
    apiServer,
    kubectl: kubectlFor(programs.kubectl, kubeconfig),
    kubectlPath: programs.kubectl,
    controllers: add('kube-controller-manager', async () => !!(await admin.get(serviceAccounts, account))),
  };
}
