import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { SpawnRule } from '../../../src/api/policy.ts';
import type { KubeObject } from '../../../src/api/resources.ts';
import { poolOf } from '../../../src/policy/pool.ts';
import { glob } from '../../../src/scope/pattern.ts';
import {
  accountOf,
  EVERYTHING,
  manifestOf,
  namespacePolicy,
  platformPolicy,
  taskOf,
  world,
} from '../../support/world.ts';

const spec = (more: Partial<SpawnRule>, match?: string) => ({
  match,
  allow: [EVERYTHING],
  spawns: [{ name: 'spawn', parents: ['boss'], ...more }],
});
const holding = (...capabilities: string[]) => ({ holds: { capabilities } });

function poolIn(objects: KubeObject[], depth = 1) {
  const { view } = world(...objects);
  const root = { type: 'agent' as const, name: 'boss', namespace: 'team1', groups: [], extra: {} };
  const lineage = { root, ancestors: Array.from({ length: depth }, () => ({ name: 'boss' })) };
  return poolOf({ lineage, namespaceObject: view.namespace('team1') }, view.policies('team1'));
}

const NOTHING = { entries: [], literal: true };

test('the pool is what every rule leaves, spelt as requests spell it', () => {
  const holds = {
    egress: ['API.Example.com:443', 'other.test'],
    skills: ['Code Review'],
    workspaceAccess: 'readOnly',
  } as const;
  const wide = {
    egress: ['*.example.com'],
    skills: ['*'],
    models: ['gpt-*'],
    workspaceAccess: 'readWrite',
  } as const;
  expect(
    poolIn([platformPolicy(spec({ pool: wide } as object)), namespacePolicy(spec({ holds } as object))]),
  ).toMatchObject({
    egress: { entries: ['api.example.com'], literal: true },
    skills: { entries: ['code-review'], literal: true },
    workspaceAccess: { entries: ['readOnly'], literal: true },
    model: NOTHING,
  });
});

test('it is empty without a platform rule, without holds, and at the deepest level', () => {
  expect(poolIn([namespacePolicy(spec(holding('a')))]).capabilities).toEqual(NOTHING);
  expect(poolIn([platformPolicy(spec({ pool: { capabilities: ['a'] } }))]).capabilities).toEqual(NOTHING);
  expect(poolIn([platformPolicy(spec(holding('a')))], 2).capabilities).toEqual(NOTHING);
});

test("another namespace's policy, one in audit mode, and one that depends on the request neither narrow it nor show", () => {
  const others = [
    spec(holding('secret'), "namespaceObject.metadata.name == 'team2' && image.tag == '1'"),
    spec(holding('secret'), "image.tag == '1'"),
    spec(holding('secret'), '!has(object.spec.task)'),
    { ...spec(holding('secret')), enforcement: 'audit' as const },
  ].map((each, index) => platformPolicy(each, `other-${index}`));
  const own = platformPolicy(spec(holding('a', 'b'), "namespaceObject.metadata.name == 'team1'"));
  expect(poolIn([own, ...others]).capabilities).toEqual({ entries: ['a', 'b'], literal: true });
  expect(poolIn(others.slice(0, 1)).capabilities).toEqual(NOTHING);
});

test('it holds all that admission gives a child, and exactly that where it is literal', async () => {
  const items = ['a.read', 'a.write', 'b.read', 'b.write'];
  const patterns = fc.subarray([...items, 'a.*', '*.read', '*']);
  await fc.assert(
    fc.property(patterns, patterns, (pool, holds) => {
      const policies = [
        platformPolicy(spec({ pool: { capabilities: pool } })),
        namespacePolicy(spec(holding(...holds))),
      ];
      const answer = world(...policies).ask(
        taskOf({ delegation: { requestedCapabilities: items } }),
        accountOf('boss'),
      );
      const { capabilities } = manifestOf(answer).scope;
      const { entries, literal } = poolIn(policies).capabilities;
      if (literal) expect(entries).toEqual(capabilities);
      expect(capabilities.filter((item) => !entries.some((entry) => glob(entry)(item)))).toEqual([]);
    }),
    { seed: 1, numRuns: 300 },
  );
});
