import { fieldName, type Problem } from '../api/parse.ts';
import { messageOf } from '../api/text.ts';
import { isLiteral } from '../scope/pattern.ts';
import type { Policy, Spawn } from './compile.ts';
import { approvalsOf, PLATFORM_SPAWN_DEFAULTS, strictest, type SpawnCap } from './spawns.ts';

/** All that makes a policy unfit to store. Ajv is slow to load, so it is loaded only for a policy that needs it. */
export async function problemsOf(policy: Policy): Promise<Problem[]> {
  const problems = [...policy.problems];
  for (const [index, { resultSchema }] of (policy.spec.spawns ?? []).entries()) {
    if (!resultSchema) continue;
    const { compileResultSchema } = await import('./result-schema.ts');
    try {
      compileResultSchema(resultSchema);
    } catch (error) {
      problems.push({ path: ['spec', 'spawns', index, 'resultSchema'], message: messageOf(error) });
    }
  }
  return problems;
}

/** A warning for each value in a namespace's `spawns` rules that a stricter one of the platform overrides. */
export function overriddenValues(policy: Policy, platform: readonly Policy[]): string[] {
  if (policy.tier === 'platform') return [];
  const platformRules = platform
    .filter(({ enforced }) => enforced)
    .flatMap((each) => each.spawns.map((spawn) => ({ policy: each, spawn })));
  const overlap = (a: Spawn, b: Spawn) =>
    a.source.parents.some((parent) => b.parents.covers(parent)) ||
    b.source.parents.some((parent) => isLiteral(parent) && a.parents.covers(parent));

  return policy.spawns.flatMap((spawn) => {
    const rules = platformRules.filter((rule) => overlap(spawn, rule.spawn));
    const field = (key: string) =>
      fieldName(['spec', 'spawns', policy.spec.spawns?.indexOf(spawn.source) ?? 0, key]);
    const caps = (Object.keys(PLATFORM_SPAWN_DEFAULTS) as SpawnCap[])
      .filter((cap) => (spawn.source[cap] ?? 0) > strictest(rules, cap))
      .map((cap) => `${field(cap)}: the platform's stricter value of ${strictest(rules, cap)} applies`);
    const approvers = Math.max(0, ...approvalsOf(rules).map(({ count }) => count));
    const relaxed = (spawn.source.approval?.count ?? approvers) < approvers;
    return [
      ...caps,
      ...(relaxed
        ? [`${field('approval.count')}: the platform's stricter value of ${approvers} applies`]
        : []),
    ];
  });
}
