import { type Component, componentName, LABEL } from '../api/names.ts';
import { type KubeObject, networkPolicies } from '../api/resources.ts';
import { planned, selector, TYPE_LABEL } from './metadata.ts';
import { type LabelSelector, type Peer, podsOf } from './network-peer.ts';
import type { Agent, Planned } from './plan.ts';

interface Port {
  protocol: string;
  port: number;
}

const tcp = (port: number): Port => ({ protocol: 'TCP', port });
const MESH_TUNNEL = tcp(15_008);

function portOf(address: string): number {
  const { port, protocol } = new URL(address);
  return Number(port) || (protocol === 'https:' ? 443 : 80);
}

const component = ({ settings }: Agent, name: Component) =>
  podsOf(settings.systemNamespace, { [LABEL.name]: componentName(name) });

const overMesh = ({ settings }: Agent, ports: Port[]) =>
  settings.ambientMesh ? [...ports, MESH_TUNNEL] : ports;

function egress(agent: Agent): { to: Peer[]; ports: Port[] }[] {
  const { dnsPeers, gatewayUrl, proxyUrl } = agent.settings;
  const rules = [
    { to: dnsPeers, ports: [{ protocol: 'UDP', port: 53 }, tcp(53)] },
    {
      to: [component(agent, 'gateway')],
      ports: overMesh(agent, [gatewayUrl, proxyUrl].map(portOf).map(tcp)),
    },
  ];
  // The sidecar shares the pod's network. It fetches signing keys and exchanges tokens there.
  if (agent.manifest.authBridge) {
    rules.push({ to: [podsOf('keycloak', { app: 'keycloak' })], ports: overMesh(agent, [tcp(8080)]) });
  }
  if (agent.manifest.sharedServiceAccount !== undefined) {
    for (const { address, port } of agent.settings.apiServers) {
      rules.push({
        to: [{ ipBlock: { cidr: `${address}/${address.includes(':') ? 128 : 32}` } }],
        ports: [tcp(port)],
      });
    }
  }
  // A rule without peers would mean every address.
  return rules.filter(({ to }) => to.length > 0);
}

function ingress(agent: Agent): { from: Peer[]; ports: Port[] }[] {
  const { manifest, settings } = agent;
  // Numbers, not names: AuthBridge takes the agent's port and moves the name to one that has no authentication.
  const ports = manifest.ports.map(({ protocol, targetPort }) => ({ protocol, port: targetPort }));
  const rules = [];
  if (manifest.task && manifest.protocol !== 'exec') {
    rules.push({ from: [component(agent, 'reconciler')], ports: overMesh(agent, ports.slice(0, 1)) });
  }
  if (manifest.mode === 'standalone') {
    const callers = new Set([manifest.namespace, settings.platformNamespace]);
    if (manifest.createRoute) callers.add(settings.routeGateway.namespace);
    rules.push({ from: [...callers].map((namespace) => podsOf(namespace)), ports: overMesh(agent, ports) });
  }
  return rules;
}

export function networkPolicy(agent: Agent): Planned {
  const spec = {
    podSelector: { matchLabels: selector(agent) },
    policyTypes: ['Ingress', 'Egress'],
    ingress: ingress(agent),
    egress: egress(agent),
  };
  // With an owner it would be collected while the pods are still stopping, and leave them an open network.
  return planned(agent, 'networkPolicy', networkPolicies, { spec }, { ownerReferences: undefined });
}

interface PolicySpec {
  podSelector?: LabelSelector;
  policyTypes?: string[];
  egress?: { to?: Peer[] }[];
}

/**
 * NetworkPolicies add up. Names those of a namespace that would let a pod with these labels past the proxy:
 * to any address, or to a range of addresses, on whatever port.
 */
export function policiesOpeningEgress(policies: KubeObject[], podLabels: Record<string, string>): string[] {
  // A pod can start before Rossoctl's operator has added its label.
  const { [TYPE_LABEL]: _, ...earlyLabels } = podLabels;
  const opens = ({ podSelector = {}, policyTypes = ['Egress'], egress = [] }: PolicySpec) =>
    policyTypes.includes('Egress') &&
    (selects(podSelector, podLabels) || selects(podSelector, earlyLabels)) &&
    egress.some(({ to = [] }) => to.length === 0 || to.some((peer) => peer.ipBlock));
  return policies
    .filter(({ metadata, spec = {} }) => metadata.name !== podLabels[LABEL.name] && opens(spec as PolicySpec))
    .map(({ metadata }) => metadata.name)
    .sort();
}

function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Record<string, string>) {
  const pod = new Map(Object.entries(labels));
  return (
    Object.entries(matchLabels).every(([key, value]) => pod.get(key) === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const listed = values.some((value) => pod.get(key) === value);
      return (
        { In: listed, NotIn: !listed, Exists: pod.has(key), DoesNotExist: !pod.has(key) }[operator] ?? true
      );
    })
  );
}
