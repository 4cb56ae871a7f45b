import { sha256 } from '../api/digest.ts';
import type { Manifest } from '../api/manifest.ts';
import { GENERATED_PREFIX } from '../api/names.ts';
import { httpRoutes, services } from '../api/resources.ts';
import { planned, selector } from './metadata.ts';
import type { Agent, Planned } from './plan.ts';

export function firstPort({ ports: [first] }: Manifest): Manifest['ports'][number] {
  if (!first) throw new Error('The manifest has no port.');
  return first;
}

export const serviceHost = ({ name, manifest }: Agent): string => `${name}.${manifest.namespace}.svc`;

/** The address that an agent puts in its card. */
export const endpoint = (agent: Agent): string =>
  `http://${serviceHost(agent)}.cluster.local:${firstPort(agent.manifest).port}`;

/** `dyn-<request>`. A name that no Service can have is shortened, with a hash that keeps it apart from others. */
function stableName({ name }: Manifest): string {
  const whole = `${GENERATED_PREFIX}${name}`;
  if (whole.length <= 63 && !whole.includes('.')) return whole;
  return `${whole.replaceAll('.', '-').slice(0, 52)}-${sha256(name).slice(0, 10)}`;
}

export function servicesOf(agent: Agent): Planned[] {
  const { manifest } = agent;
  if (manifest.workloadType === 'job') return [];
  const body = { spec: { type: 'ClusterIP', selector: selector(agent), ports: manifest.ports } };
  const stable = planned(agent, 'stableService', services, body, { name: stableName(manifest) });
  return [planned(agent, 'service', services, body), ...(manifest.mode === 'standalone' ? [stable] : [])];
}

export function route(agent: Agent): Planned {
  const { manifest, name, settings } = agent;
  const { port } = manifest.ports.find(({ name }) => name === 'http') ?? firstPort(manifest);
  const spec = {
    parentRefs: [settings.routeGateway],
    hostnames: [name, stableName(manifest)].map(
      (host) => `${host}.${manifest.namespace}.${settings.routeDomain}`,
    ),
    rules: [{ backendRefs: [{ name, port }] }],
  };
  return planned(agent, 'route', httpRoutes, { spec }, { labels: { app: name } });
}
