import { componentName, DEFAULT_SYSTEM_NAMESPACE } from '../api/names.ts';
import type { SANDBOX_VERSIONS } from '../api/resources.ts';
import { type Peer, podsOf } from './network-peer.ts';

/** What an installation decides, as opposed to a request. */
export interface Settings {
  /** Where Remit's own pods run. */
  systemNamespace: string;
  /** The gateway as agents reach it. The ports of these two URLs are also those of its pods. */
  gatewayUrl: string;
  proxyUrl: string;
  /** Absent: Kubernetes' default, which depends on the tag. */
  imagePullPolicy?: 'Always' | 'IfNotPresent' | 'Never';
  /** Downloads external skills. It needs sh, tar, unzip, and curl or wget. */
  skillFetcherImage: string;
  /** Which optional kinds the cluster has. */
  served: { sandbox?: (typeof SANDBOX_VERSIONS)[number]; agentRuntime?: boolean; httpRoute?: boolean };
  /** Where Rossoctl runs. Standalone agents accept calls from there. */
  platformNamespace: string;
  routeDomain: string;
  routeGateway: { namespace: string; name: string };
  /** The cluster's name servers. */
  dnsPeers: Peer[];
  /** The API server's own addresses, not its Service's. They are opened to a run on a shared account, and to no other. */
  apiServers: { address: string; port: number }[];
  /** Whether the agent's namespace is in Istio's ambient mesh, which carries all traffic on one port. */
  ambientMesh: boolean;
}

export function withDefaults(given: Partial<Settings> = {}): Settings {
  const { systemNamespace = DEFAULT_SYSTEM_NAMESPACE, platformNamespace = 'rossoctl-system' } = given;
  const gateway = `${componentName('gateway')}.${systemNamespace}.svc`;
  const {
    gatewayUrl = `http://${gateway}:8080`,
    proxyUrl = `http://${gateway}:3128`,
    skillFetcherImage = 'docker.io/curlimages/curl:8.11.1',
    served = {},
    routeDomain = 'localtest.me',
    routeGateway = { namespace: platformNamespace, name: 'http' },
    dnsPeers = [podsOf('kube-system', { 'k8s-app': 'kube-dns' })],
    apiServers = [],
    ambientMesh = false,
  } = given;
  return {
    ...given,
    systemNamespace,
    gatewayUrl,
    proxyUrl,
    skillFetcherImage,
    served,
    platformNamespace,
    routeDomain,
    routeGateway,
    dnsPeers,
    apiServers,
    ambientMesh,
  };
}
