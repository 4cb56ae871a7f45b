import { generateKeyPairSync } from 'node:crypto';
import { join } from 'node:path';
import { LOOPBACK } from './ports.ts';
import type { Pki } from './pki.ts';

export interface Layout {
  dir: string;
  etcdData: string;
  ports: { api: number; etcd: number; etcdPeer: number };
  /** The API server's names and addresses. Clients use the first. */
  hosts?: [string, ...string[]];
}

type Flags = Record<string, string | number | boolean>;

export interface ControlPlane {
  url: string;
  /** Of a cluster administrator. */
  kubeconfig: string;
  flags: Record<'etcd' | 'kube-apiserver' | 'kube-controller-manager', Flags>;
}

/** Writes the keys and kubeconfig of a control plane on loopback, and gives the flags of its programs. */
export async function prepareControlPlane(
  pki: Pki,
  { dir, etcdData, ports, hosts = [LOOPBACK, 'localhost'] }: Layout,
): Promise<ControlPlane> {
  const url = `https://${hosts[0]}:${ports.api}`;
  const etcdUrl = `https://${LOOPBACK}:${ports.etcd}`;
  const peerUrl = `https://${LOOPBACK}:${ports.etcdPeer}`;
  const serving = await pki.issue('apiserver', { name: 'kube-apiserver', hosts });
  const etcd = await pki.issue('etcd', { name: 'etcd', hosts: [LOOPBACK] });
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const accountKey = await pki.write('sa.key', privateKey.export({ type: 'pkcs8', format: 'pem' }));
  const admin = { name: 'admin', organization: 'system:masters' };
  const kubeconfig = await pki.writeKubeconfig(join(dir, 'admin.kubeconfig'), url, admin);

  // Other users of the machine can reach loopback too.
  const etcdTls = (prefix: string) => ({
    [`${prefix}cert-file`]: etcd.cert,
    [`${prefix}key-file`]: etcd.key,
    [`${prefix}trusted-ca-file`]: pki.caFile,
    [`${prefix}client-cert-auth`]: true,
  });

  return {
    url,
    kubeconfig,
    flags: {
      etcd: {
        'data-dir': etcdData,
        'listen-client-urls': etcdUrl,
        'advertise-client-urls': etcdUrl,
        'listen-peer-urls': peerUrl,
        'initial-advertise-peer-urls': peerUrl,
        'initial-cluster': `default=${peerUrl}`,
        ...etcdTls(''),
        ...etcdTls('peer-'),
        'unsafe-no-fsync': true,
        // etcd 3.4 cannot be asked for its progress, and reads of a quiet resource would wait for it in vain.
        'experimental-watch-progress-notify-interval': '1s',
      },
      'kube-apiserver': {
        'etcd-servers': etcdUrl,
        'etcd-cafile': pki.caFile,
        'etcd-certfile': etcd.cert,
        'etcd-keyfile': etcd.key,
        'bind-address': LOOPBACK,
        'advertise-address': LOOPBACK,
        'secure-port': ports.api,
        // The `kubernetes` Service may not point at loopback.
        'endpoint-reconciler-type': 'none',
        'tls-cert-file': serving.cert,
        'tls-private-key-file': serving.key,
        'client-ca-file': pki.caFile,
        'authorization-mode': 'RBAC',
        'service-cluster-ip-range': '10.96.0.0/16',
        'service-account-issuer': url,
        'service-account-jwks-uri': `${url}/openid/v1/jwks`,
        'service-account-key-file': accountKey,
        'service-account-signing-key-file': accountKey,
      },
      'kube-controller-manager': {
        kubeconfig,
        'secure-port': 0,
        'leader-elect': false,
        'service-account-private-key-file': accountKey,
        'root-ca-file': pki.caFile,
        'flex-volume-plugin-dir': join(dir, 'flexvolume'),
        // All of its controllers share one client's allowance.
        'kube-api-qps': 200,
        'kube-api-burst': 400,
      },
    },
  };
}
