import { agentRuntimes, configMaps } from '../api/resources.ts';
import { planned, TYPE_LABEL } from './metadata.ts';
import type { Agent, Planned } from './plan.ts';
import { endpoint } from './services.ts';

/** In AuthBridge's globs, `*` stays within one label of the name and `**` does not. */
function destination(host: string) {
  if (!host.includes('*')) return { host };
  const wildcards: Record<string, string> = { '*': '[^.]*', '**': '.*' };
  return {
    hostRegex: `^${host.replace(/\*\*?|[\\^$.+?()[\]{}|]/g, (sign) => wildcards[sign] ?? `\\${sign}`)}$`,
  };
}

/** Hands the workload to Rossoctl's operator. It is the one place where AuthBridge's settings are per agent. */
export function agentRuntime(agent: Agent, workload: Planned): Planned {
  const { authBridgeMode, mtlsMode, outboundRoutes = [] } = agent.manifest.authBridge ?? {};
  const { apiVersion, kind } = workload.resource;
  const outbound = outboundRoutes.map(({ host, target_audience }) => ({
    destination: destination(host),
    audiences: [target_audience],
  }));
  const spec = {
    type: 'agent',
    targetRef: { apiVersion, kind, name: agent.name },
    authBridgeMode,
    mtlsMode,
    ...(outbound.length > 0 && { auth: { outbound } }),
  };
  return planned(agent, 'runtime', agentRuntimes, { spec }, { labels: { [TYPE_LABEL]: 'agent' } });
}

/** The card that Rossoctl signs with the agent's SPIRE identity. */
export function unsignedCard(agent: Agent): Planned {
  const card = {
    name: agent.name,
    url: endpoint(agent),
    version: '1.0.0',
    capabilities: {},
    defaultInputModes: ['text/plain'],
    defaultOutputModes: ['text/plain'],
    skills: [],
  };
  const data = { 'agent.json': JSON.stringify(card) };
  return planned(agent, 'card', configMaps, { data }, { name: `${agent.name}-card-unsigned` });
}
