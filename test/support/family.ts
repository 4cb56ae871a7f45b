import type { PolicySpec, SpawnRule } from '../../src/api/policy.ts';
import { accountOf, EVERYTHING, namespacePolicy, platformPolicy, taskOf, world } from './world.ts';

export const boss = accountOf('boss');

export const spawnRule = (more: Partial<SpawnRule> = {}) => ({
  name: 'spawn',
  parents: ['boss', 'dyn-*'],
  ...more,
});

/** Two tiers that allow everything, each with a `spawns` rule for `boss` and for every dynamic agent. */
export const family = (
  platform: Partial<SpawnRule> = {},
  namespace: Partial<SpawnRule> = {},
  more: PolicySpec = {},
) =>
  world(
    platformPolicy({ allow: [EVERYTHING], spawns: [spawnRule(platform)], ...more }),
    namespacePolicy({ allow: [EVERYTHING], spawns: [spawnRule(namespace)] }),
  );

export const wanting = (...requestedCapabilities: string[]) =>
  taskOf({ delegation: { requestedCapabilities } });
