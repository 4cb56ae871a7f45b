import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { createConnection } from 'node:net';
import { configMaps, type KubeObject, type Resource } from '../../../src/api/resources.ts';
import { prepareControlPlane } from '../../../src/dev/control-plane.ts';
import { daemons, flags } from '../../../src/dev/daemon.ts';
import { installCrds } from '../../../src/dev/install.ts';
import { createPki } from '../../../src/dev/pki.ts';
import { connect } from '../../../src/kube/client.ts';
import { thirdPartyCrds } from '../third-party-crds.ts';
import { cniConfig, containerdConfig, corefile, kubeletConfig } from './configuration.ts';
import { NODE_IP, NODE_NAME, POD_RANGE, stateDir, stateFile } from './layout.ts';

// Runs under init.sh. Starts the node's daemons, prints a line when they are ready, and ends with its input.
process.stdin.resume().on('close', () => process.exit());

const API_SERVICE = { ip: '10.96.0.1', name: 'kubernetes.default.svc.cluster.local' };
const nodes: Resource = { apiVersion: 'v1', kind: 'Node', plural: 'nodes', namespaced: false };

const dir = stateDir();
const pki = await createPki(stateFile('pki'));
const plane = await prepareControlPlane(pki, {
  dir,
  etcdData: stateFile('etcd'),
  ports: { api: 6443, etcd: 2379, etcdPeer: 2380 },
  hosts: [NODE_IP, API_SERVICE.ip, API_SERVICE.name, 'kubernetes.default.svc'],
});
const { kubeconfig } = plane;
const admin = connect({ kubeconfig });
const group = daemons(console.error);

const start = (name: string, values: Parameters<typeof flags>[0], check: () => Promise<unknown>) =>
  group.add({ name, dir, command: [name, ...flags(values)], isReady: async () => !!(await check()) }).start();

async function accepts(socket: ReturnType<typeof createConnection>): Promise<boolean> {
  await once(
    socket.setTimeout(1000, () => socket.destroy(new Error('No answer.'))),
    'connect',
  );
  socket.destroy();
  return true;
}

async function startApiServer(): Promise<void> {
  const client = await pki.issue('kubelet-client', {
    name: 'kube-apiserver',
    organization: 'system:masters',
  });
  const isReady = async () => (await admin.stream({ path: '/readyz', timeoutMs: 5000 })).resume();
  const issuer = `https://${API_SERVICE.name}`;
  const values = {
    ...plane.flags['kube-apiserver'],
    'bind-address': NODE_IP,
    'advertise-address': NODE_IP,
    'endpoint-reconciler-type': 'lease',
    'authorization-mode': 'Node,RBAC',
    'service-account-issuer': issuer,
    'kubelet-client-certificate': client.cert,
    'kubelet-client-key': client.key,
    'kubelet-certificate-authority': pki.caFile,
    'kubelet-preferred-address-types': 'InternalIP',
  };
  await Promise.all([start('etcd', plane.flags.etcd, isReady), start('kube-apiserver', values, isReady)]);
}

async function startContainerd(): Promise<void> {
  await mkdir(stateFile('pki/cni'));
  await pki.write('cni/pods.conflist', cniConfig);
  const config = await pki.write('containerd.toml', containerdConfig(stateFile('pki/cni')));
  await start('containerd', { config }, () => accepts(createConnection('/run/containerd/containerd.sock')));
}

async function startKubelet(): Promise<void> {
  const serving = await pki.issue('kubelet', { name: NODE_NAME, hosts: [NODE_IP] });
  const identity = { name: `system:node:${NODE_NAME}`, organization: 'system:nodes' };
  const values = {
    config: await pki.write('kubelet.json', kubeletConfig(pki.caFile, serving)),
    kubeconfig: await pki.writeKubeconfig(stateFile('kubelet.kubeconfig'), plane.url, identity),
    'node-ip': NODE_IP,
  };
  // A node is born with a taint, which the controller manager removes once it is ready.
  await start('kubelet', values, async () => {
    const node = await admin.get<KubeObject & { spec: { taints?: unknown[] } }>(nodes, { name: NODE_NAME });
    return node && !node.spec.taints?.length;
  });
}

async function startNetwork(): Promise<void> {
  const proxy = {
    kubeconfig,
    'proxy-mode': 'iptables',
    'iptables-min-sync-period': '100ms',
    'cluster-cidr': POD_RANGE,
    // Zero leaves the host's settings alone.
    'oom-score-adj': 0,
    'conntrack-max-per-core': 0,
    'conntrack-tcp-timeout-established': 0,
    'conntrack-tcp-timeout-close-wait': 0,
  };
  const conf = await pki.write('Corefile', corefile(kubeconfig));
  await Promise.all([
    start('kube-proxy', proxy, () => accepts(createConnection(443, API_SERVICE.ip))),
    start('coredns', { conf }, () => new Resolver({ timeout: 1000, tries: 1 }).resolve4(API_SERVICE.name)),
  ]);
}

await Promise.all([startApiServer(), startContainerd()]);
await installCrds(admin, thirdPartyCrds());
const hasControllers = () => admin.get(configMaps, { namespace: 'default', name: 'kube-root-ca.crt' });
await Promise.all([
  start('kube-controller-manager', plane.flags['kube-controller-manager'], hasControllers),
  start('kube-scheduler', { kubeconfig, 'secure-port': 0, 'leader-elect': false }, hasControllers),
  startKubelet(),
  startNetwork(),
]);
console.log('ready');
