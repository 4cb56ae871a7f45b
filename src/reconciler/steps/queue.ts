import { byName } from '../../api/lists.ts';
import type { Manifest } from '../../api/manifest.ts';
import type { StoredRequest } from '../../api/request.ts';
import { isFinal } from '../../api/status.ts';
import { qualifiedName } from '../../resolve/environments.ts';
import { conditionOf, no } from '../status.ts';
import { failure, type Step } from '../step.ts';
import type { World } from '../world.ts';
import { holdsRevoked } from './revocation.ts';

const QUEUED = 'Queued';

export interface Contender {
  name: string;
  manifest: Manifest;
  /** When it joined the queue. Absent: it has a place. */
  since?: number;
}

/** For each waiting request, first come first served, the limit that keeps it waiting, or undefined if it may start. */
export function turns(contenders: Contender[]): Map<string, string | undefined> {
  const environmentOf = ({ launch }: Manifest) => (launch?.environment ? qualifiedName(launch) : '');
  const runs = new Map<string, number>();
  let agents = 0;
  const take = (manifest: Manifest) => {
    agents++;
    runs.set(environmentOf(manifest), (runs.get(environmentOf(manifest)) ?? 0) + 1);
  };
  const limitOn = (manifest: Manifest) => {
    const { limits, launch } = manifest;
    if (agents >= (limits.maxConcurrent ?? Infinity))
      return `the namespace's maxConcurrent of ${String(limits.maxConcurrent)}`;
    if ((runs.get(environmentOf(manifest)) ?? 0) >= (launch?.maxConcurrent ?? Infinity))
      return `the maxConcurrent of ${String(launch?.maxConcurrent)} of the environment ${environmentOf(manifest)}`;
    return undefined;
  };

  const inOrder = contenders.toSorted((a, b) => (a.since ?? 0) - (b.since ?? 0) || byName(a, b));
  const limits = new Map<string, string | undefined>();
  for (const { name, manifest, since } of inOrder) {
    const limit = since === undefined ? undefined : limitOn(manifest);
    if (since !== undefined) limits.set(name, limit);
    if (!limit) take(manifest);
  }
  return limits;
}

/** An agent keeps its place until its pods are gone. */
export const hasPlace = ({ status }: StoredRequest): boolean =>
  status?.generatedAgent !== undefined && !status.materialization?.cleanup;

export const isQueued = ({ status }: StoredRequest): boolean =>
  status?.phase === 'Admitted' && conditionOf(status, 'Materialized')?.reason === QUEUED;

const approvedAt = ({ status }: Pick<StoredRequest, 'status'>) =>
  Date.parse(conditionOf(status, 'Approved')?.lastTransitionTime ?? '');

function contenders(world: World, namespace: string): Contender[] {
  return world.requests.unsettled(namespace).flatMap((request) => {
    const { name } = request.metadata;
    const { placed: promised } = world.memories.of(request);
    const manifest = request.status?.admitted?.manifest ?? promised;
    if (!manifest) return [];
    if (hasPlace(request) || (promised && !isFinal(request.status?.phase))) return { name, manifest };
    return isQueued(request) ? { name, manifest, since: approvedAt(request) } : [];
  });
}

/** Wakes those for whom there is room now. */
export function wakeQueued(world: World, namespace: string): void {
  const queued = world.requests.unsettled(namespace).filter(isQueued);
  if (queued.length === 0) return;
  const limits = turns(contenders(world, namespace));
  for (const request of queued) if (!limits.get(request.metadata.name)) world.wake(request);
}

/** Holds a request back while it could only start with something revoked, or while `maxConcurrent` leaves no room. */
export const awaitTurn: Step = (moment, world) => {
  const { request, status, manifest, now } = moment;
  if (status.phase !== 'Admitted') return {};
  const memory = world.memories.of(request);
  memory.placed = undefined;
  if (holdsRevoked(moment)) {
    const Materialized = no(
      'ScopeRevoked',
      'It does not start while policy no longer allows part of its pod. See status.revoked.',
    );
    return { change: { conditions: { Materialized } }, hold: true };
  }

  const { name, namespace, limits, launch } = manifest;
  const since = approvedAt(moment);
  const others = () => contenders(world, namespace).filter((each) => each.name !== name);
  const limited = (limits.maxConcurrent ?? launch?.maxConcurrent) !== undefined;
  const limit = limited && turns([...others(), { name, manifest, since }]).get(name);
  if (!limit) {
    memory.placed = manifest;
    return {};
  }
  const deadline = since + limits.timeoutSeconds * 1000;
  if (now >= deadline) {
    const message = `It waited ${limits.timeoutSeconds} s for a place under ${limit}.`;
    return { end: { ...failure('QueueTimeout', message), phase: 'TimedOut' } };
  }
  const Materialized = no(QUEUED, `Waiting for a place under ${limit}.`);
  return { change: { conditions: { Materialized } }, hold: true, wakeAt: deadline };
};
