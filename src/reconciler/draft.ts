import { randomBytes } from 'node:crypto';
import { sha256 } from '../api/digest.ts';
import { agentName } from '../api/manifest.ts';
import {
  agentRuntimes,
  configMaps,
  endpointSlices,
  httpRoutes,
  SANDBOX_VERSIONS,
  sandboxes,
} from '../api/resources.ts';
import { materialize } from '../materialize/materialize.ts';
import { policiesOpeningEgress } from '../materialize/network-policy.ts';
import type { Plan, Planned, Role } from '../materialize/plan.ts';
import type { Settings } from '../materialize/settings.ts';
import { type Ending, failure, type Moment } from './step.ts';
import { TASK_ALTERED, taskOf } from './task.ts';
import type { World } from './world.ts';

/** An agent's objects while they are being made. The proxy password is nowhere else until its Secret exists. */
export interface Draft {
  name: string;
  plan: Plan;
  passwordDigest: string;
  /** The uid of each object that exists. */
  made: Map<Role, string | undefined>;
  /** Those that an earlier call may have made, without this process having heard so. */
  uncertain: Set<Role>;
  /** Whether the audit log has its `start` record. */
  logged?: boolean;
}

export const refTo = ({ object: { apiVersion, kind, metadata } }: Planned) => ({
  apiVersion,
  kind,
  name: metadata.name,
});

/** Asks only about the kinds that this agent could use. */
async function servedKinds({ manifest }: Moment, { serves }: World): Promise<Settings['served']> {
  if (manifest.workloadType === 'job') return {};
  const versions = manifest.workloadType === 'sandbox' ? SANDBOX_VERSIONS : [];
  const [agentRuntime, httpRoute, ...sandbox] = await Promise.all([
    serves(agentRuntimes),
    manifest.createRoute && serves(httpRoutes),
    ...versions.map((version) => serves(sandboxes(version))),
  ]);
  return { agentRuntime, httpRoute, sandbox: versions[sandbox.indexOf(true)] };
}

/** Rossoctl's operator enrols a namespace in the mesh when it sees the first AgentRuntime there. */
function inAmbientMesh({ manifest }: Moment, world: World, served: Settings['served']): boolean {
  const { labels, annotations } = world.views.cached.namespace(manifest.namespace)?.metadata ?? {};
  return (
    labels?.['istio.io/dataplane-mode'] === 'ambient' ||
    (served.agentRuntime === true && annotations?.['rossoctl.io/istio-mesh'] !== 'disabled')
  );
}

/** A NetworkPolicy is applied after a Service's address has been replaced by one of these. */
async function apiServersFor({ manifest }: Moment, { client }: World): Promise<Settings['apiServers']> {
  if (manifest.sharedServiceAccount === undefined) return [];
  type Slice = { endpoints?: { addresses: string[] }[] | null; ports?: { port: number }[] | null };
  const slice = await client.get<Slice>(endpointSlices, { namespace: 'default', name: 'kubernetes' });
  const addresses = slice?.endpoints?.flatMap((endpoint) => endpoint.addresses) ?? [];
  return slice?.ports?.flatMap(({ port }) => addresses.map((address) => ({ address, port }))) ?? [];
}

/** Plans the agent, with a new proxy password, or says why it must not start. */
export async function draft(moment: Moment, world: World): Promise<Draft | Ending> {
  const { request, manifest } = moment;
  const { namespace, uid } = request.metadata;
  const task = taskOf(moment);
  if (manifest.task && !task) return TASK_ALTERED;

  const [served, apiServers, otherPolicies, ...skills] = await Promise.all([
    servedKinds(moment, world),
    apiServersFor(moment, world),
    world.otherNetworkPolicies(namespace),
    ...manifest.scope.skills.map((name) => world.client.get(configMaps, { namespace, name })),
  ]);
  const name = agentName(manifest, uid);
  const proxyPassword = randomBytes(24).toString('hex');
  const plan = materialize({
    manifest,
    name,
    uid,
    proxyPassword,
    task,
    skills: skills.flatMap((skill) => skill?.metadata ?? []),
    settings: { ...world.agents, served, apiServers, ambientMesh: inAmbientMesh(moment, world, served) },
  });
  if ('failure' in plan) return failure(plan.failure.reason, plan.failure.message);

  const open = policiesOpeningEgress(otherPolicies, plan.podLabels);
  if (open.length > 0) {
    return failure(
      'NetworkPolicyConflict',
      `The NetworkPolicy ${open.join(', ')} would let the agent past the egress proxy, since NetworkPolicies add up. Make its podSelector leave out pods with the label rossoctl.io/dynamic-agent.`,
    );
  }
  return { name, plan, passwordDigest: sha256(proxyPassword), made: new Map(), uncertain: new Set() };
}
