import type { Items, Revoked } from '../api/decision.ts';
import type { Manifest, Network } from '../api/manifest.ts';
import { byKind, itemsOf } from './kinds.ts';

export interface Holdings {
  items: Items;
  network: Network;
}

/** What an agent holds now: what was admitted, less what is revoked. */
export function holdingsOf(manifest: Manifest, revoked: readonly Revoked[] = []): Holdings {
  const lost = (kind: Revoked['kind']) =>
    revoked.filter((entry) => entry.kind === kind).map(({ item }) => item);
  const without = (items: readonly string[], gone: string[]) => items.filter((item) => !gone.includes(item));
  const admitted = itemsOf(manifest);
  return {
    items: byKind((kind) => without(admitted[kind], lost(kind))),
    network: {
      deniedRanges: [...manifest.network.deniedRanges, ...lost('deniedRanges')],
      internal: without(manifest.network.internal, lost('internal')),
    },
  };
}

/** Whether it is part of the pod, where the gateway cannot take it away. */
export function isBakedIn({ kind, item }: Revoked, { scope, modelRoute }: Manifest): boolean {
  const baked: Record<Revoked['kind'], boolean> = {
    capabilities: false,
    egress: false,
    deniedRanges: false,
    internal: false,
    images: true,
    imagePullSecrets: true,
    credentials: true,
    configMaps: true,
    skills: true,
    audiences: true,
    workspace: true,
    workspaceAccess: scope.workspace !== null,
    model: modelRoute?.apiKeySecret !== undefined,
    // It is admitted whether or not a skill is external, and matters only while the pod starts.
    features: item !== 'externalSkills',
  };
  return baked[kind];
}
