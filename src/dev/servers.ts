import { join } from 'node:path';
import { type Component, componentName, DEFAULT_SYSTEM_NAMESPACE } from '../api/names.ts';
import { serviceAccounts } from '../api/resources.ts';
import type { KubeClient } from '../kube/client.ts';
import { type Daemon, type Daemons, flags } from './daemon.ts';
import type { PairFiles, Pki } from './pki.ts';
import { freePort, LOOPBACK } from './ports.ts';

/**
 * As in the Dockerfile. By default the young heap is sized by the machine's memory, which makes it slow or large, and
 * optimized code is thrown away in each lull between bursts.
 */
export const NODE_FLAGS = ['--max-semi-space-size=16', '--no-memory-reducer'];

export interface Ports {
  port: number;
  proxy: number;
  health: number;
}

/** What the servers' flags are made from. */
export interface Setting {
  dir: string;
  /** The script of the `remit` command. */
  remit: string;
  apiUrl: string;
  admin: KubeClient;
  pki: Pki;
  files: { webhookTls: PairFiles; stampKeys: string; stampPublicKeys: string; tokenKeys: string };
  gatewayUrl: string;
  proxyUrl: string;
}

const FLAGS: Record<Component, (setting: Setting, ports: Ports) => Record<string, string | number>> = {
  webhook: ({ files }, { port }) => ({
    port,
    'tls-cert': files.webhookTls.cert,
    'tls-key': files.webhookTls.key,
    'stamp-keys': files.stampKeys,
  }),
  reconciler: ({ files, gatewayUrl, proxyUrl }) => ({
    'stamp-public-keys': files.stampPublicKeys,
    'gateway-url': gatewayUrl,
    'proxy-url': proxyUrl,
  }),
  gateway: ({ files, gatewayUrl }, { port, proxy }) => ({
    port,
    'proxy-port': proxy,
    'token-keys': files.tokenKeys,
    issuer: gatewayUrl,
  }),
};

export interface Server extends Daemon {
  /** Where a webhook or gateway listens. */
  url: string;
  proxyUrl: string;
  /** The base of `/healthz`, `/readyz` and `/metrics`. */
  healthUrl: string;
}

export const freePorts = async (): Promise<Ports> => ({
  port: await freePort(),
  proxy: await freePort(),
  health: await freePort(),
});

export const urlsOf = (component: Component, { port, proxy, health }: Ports) => ({
  url: `${component === 'webhook' ? 'https' : 'http'}://${LOOPBACK}:${port}`,
  proxyUrl: `http://${LOOPBACK}:${proxy}`,
  healthUrl: `http://${LOOPBACK}:${health}`,
});

export async function accountToken(
  client: KubeClient,
  account: { namespace: string; name: string },
  spec: { audiences?: string[]; expirationSeconds?: number; boundObjectRef?: object },
): Promise<string> {
  const { status } = await client.create<{ status: { token: string } }>(
    serviceAccounts,
    { metadata: account, spec },
    { subresource: 'token' },
  );
  return status.token;
}

/** A server that runs under its own ServiceAccount, as in the chart. It is not started yet. */
export async function defineServer(
  setting: Setting,
  group: Daemons,
  {
    component,
    name,
    ports,
    extra = [],
  }: { component: Component; name: string; ports: Ports; extra?: string[] },
): Promise<Server> {
  const { dir, remit, admin, pki, apiUrl } = setting;
  const account = { namespace: DEFAULT_SYSTEM_NAMESPACE, name: componentName(component) };
  const token = await accountToken(admin, account, { expirationSeconds: 365 * 86_400 });
  const kubeconfig = await pki.writeKubeconfig(join(dir, `${name}.kubeconfig`), apiUrl, { token });
  const urls = urlsOf(component, ports);
  const common = { kubeconfig, host: LOOPBACK, 'health-port': ports.health, 'drain-seconds': 0 };
  const daemon = group.add({
    name,
    dir,
    command: [
      process.execPath,
      ...NODE_FLAGS,
      remit,
      component,
      ...flags({ ...common, ...FLAGS[component](setting, ports) }),
      ...extra,
    ],
    async isReady() {
      const response = await fetch(`${urls.healthUrl}/readyz`, { signal: AbortSignal.timeout(5000) });
      const text = await response.text();
      if (!response.ok) throw new Error(text.trim());
      return true;
    },
  });
  return { ...daemon, ...urls };
}
