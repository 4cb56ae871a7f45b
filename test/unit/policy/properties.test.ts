import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Scope } from '../../../src/api/manifest.ts';
import type { PolicySpec } from '../../../src/api/policy.ts';
import type { KubeObject } from '../../../src/api/resources.ts';
import { revocations } from '../../../src/resolve/revocation.ts';
import { holdingsOf } from '../../../src/scope/holdings.ts';
import {
  accountOf,
  EVERYTHING,
  manifestOf,
  namespacePolicy,
  NOW,
  platformPolicy,
  taskOf,
  world,
} from '../../support/world.ts';

const seeded = { seed: 2027, numRuns: 400 };

const LISTS = ['capabilities', 'credentials', 'egress', 'skills'] as const;
const ITEMS = ['a.x', 'a.y', 'b.x', 'b.a.x', 'c.z'];
const LEVELS = ['none', 'readOnly', 'readWrite'] as const;

/** Each condition, with its truth for Alice and an item. */
const CONDITIONS: Record<string, (item: string) => boolean> = {
  true: () => true,
  "requester.name == 'bob'": () => false,
  "item.startsWith('a')": (item) => item.startsWith('a'),
  "item != 'b.x' && item != 'readWrite'": (item) => item !== 'b.x' && item !== 'readWrite',
};

const lists = <T>(each: fc.Arbitrary<T>) => ({
  capabilities: each,
  credentials: each,
  egress: each,
  skills: each,
});
const holdings = fc.record({
  ...lists(fc.subarray([...ITEMS, '*', '*.x', '*.a.x'])),
  workspaceAccess: fc.constantFrom(...LEVELS),
});
const selector = fc
  .tuple(
    holdings,
    fc.record(
      {
        when: fc.constantFrom(...Object.keys(CONDITIONS).slice(0, 2)),
        where: fc.constantFrom(...Object.keys(CONDITIONS)),
      },
      { requiredKeys: [] },
    ),
  )
  .map(([patterns, conditions]) => ({ ...patterns, ...conditions }));
const rules = (maxLength: number) =>
  fc.array(selector, { maxLength }).map((all) => all.map((rule, n) => ({ ...rule, name: `r${n}` })));
const tier = fc.array(fc.record({ allow: rules(3), deny: rules(1) }), { minLength: 1, maxLength: 2 });
const wanted = fc.record({ ...lists(fc.subarray(ITEMS)), workspaceAccess: fc.constantFrom(...LEVELS) });

type Tier = typeof tier extends fc.Arbitrary<infer T> ? T : never;
type Wanted = typeof wanted extends fc.Arbitrary<infer T> ? T : never;

const requestFor = ({ capabilities, credentials, egress, skills, workspaceAccess }: Wanted) =>
  taskOf({
    agent: { skills },
    delegation: {
      requestedCapabilities: capabilities,
      requestedCredentials: credentials,
      requestedEgress: egress,
      workspaceAccess,
    },
  });

function objectsOf(platform: Tier, namespace: Tier, more: PolicySpec = {}): KubeObject[] {
  const base = { allow: [{ name: 'images', images: ['*'] }], ...more };
  return [
    ...[base, ...platform].map((spec, n) => platformPolicy(spec, `p${n}`)),
    ...[base, ...namespace].map((spec, n) => namespacePolicy(spec, `n${n}`)),
  ];
}

/** The rule of the product, written the slow and obvious way. */
function tierAllows(policies: Tier, kind: (typeof LISTS)[number], item: string): boolean {
  const covers = (rule: Tier[number]['allow'][number]) =>
    rule[kind].some((pattern) =>
      new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`).test(item),
    ) && [rule.when, rule.where].every((condition) => CONDITIONS[condition ?? 'true']?.(item));
  return policies.some(({ allow }) => allow.some(covers)) && !policies.some(({ deny }) => deny.some(covers));
}

function expectWithin(inner: Scope | Wanted, outer: Scope | Wanted): void {
  for (const kind of LISTS) expect(outer[kind]).toEqual(expect.arrayContaining([...inner[kind]]));
  expect(LEVELS.indexOf(inner.workspaceAccess)).toBeLessThanOrEqual(LEVELS.indexOf(outer.workspaceAccess));
}

test('what is admitted is what was asked for and both tiers allow, and all the rest is dropped with a reason', async () => {
  await fc.assert(
    fc.property(tier, tier, wanted, (platform, namespace, asked) => {
      const answer = world(...objectsOf(platform, namespace)).ask(requestFor(asked));
      const { scope } = manifestOf(answer);
      const droppedOf = (kind: string) =>
        answer.dropped.filter((each) => each.kind === kind && each.message !== '').map(({ item }) => item);
      expectWithin(scope, asked);
      for (const kind of LISTS) {
        const allowed = asked[kind].filter(
          (item) => tierAllows(platform, kind, item) && tierAllows(namespace, kind, item),
        );
        expect(scope[kind]).toEqual(allowed.toSorted());
        expect(droppedOf(kind)).toEqual(asked[kind].filter((item) => !allowed.includes(item)));
      }
      expect(droppedOf('workspaceAccess')).toEqual(
        scope.workspaceAccess === asked.workspaceAccess ? [] : [asked.workspaceAccess],
      );
    }),
    seeded,
  );
});

test('the order of policies and rules never matters', async () => {
  const reversed = (policies: Tier) =>
    policies.map(({ allow, deny }) => ({ allow: allow.toReversed(), deny: deny.toReversed() }));
  await fc.assert(
    fc.property(tier, tier, wanted, (platform, namespace, asked) => {
      const one = world(...objectsOf(platform, namespace)).ask(requestFor(asked));
      const other = world(...objectsOf(reversed(platform), reversed(namespace)).reverse()).ask(
        requestFor(asked),
      );
      expect([manifestOf(other), other.dropped]).toEqual([manifestOf(one), one.dropped]);
    }),
    seeded,
  );
});

test('a deny never adds anything', async () => {
  await fc.assert(
    fc.property(
      tier,
      tier,
      rules(2),
      fc.constantFrom(platformPolicy, namespacePolicy),
      wanted,
      (platform, namespace, deny, policyOf, asked) => {
        const { ask, view } = world(...objectsOf(platform, namespace));
        const before = manifestOf(ask(requestFor(asked))).scope;
        view.put(policyOf({ deny }, 'more'));
        expectWithin(manifestOf(ask(requestFor(asked))).scope, before);
      },
    ),
    seeded,
  );
});

test('after any change of policy, an agent holds what it was admitted and would be admitted now', async () => {
  await fc.assert(
    fc.property(
      tier,
      tier,
      tier,
      tier,
      wanted,
      (platform, namespace, laterPlatform, laterNamespace, asked) => {
        const { request, admitted, manifest } = world(...objectsOf(platform, namespace)).start(
          requestFor(asked),
        );
        const later = world(...objectsOf(laterPlatform, laterNamespace));
        const { items } = holdingsOf(manifest, revocations(later.view, request, admitted, NOW));
        const today = manifestOf(later.ask(requestFor(asked))).scope;
        for (const kind of LISTS)
          expect(items[kind]).toEqual(manifest.scope[kind].filter((item) => today[kind].includes(item)));
      },
    ),
    seeded,
  );
});

test('over any chain of spawns, scope never grows from one generation to the next', async () => {
  let handedDown = 0;
  await fc.assert(
    fc.property(
      holdings,
      fc.option(holdings, { nil: undefined }),
      fc.array(wanted, { minLength: 2, maxLength: 5 }),
      (holds, pool, chain) => {
        const spawns = [
          { name: 'holds', parents: ['boss'], holds, maxDepth: 5 },
          { name: 'pool', parents: ['boss'], ...(pool && { pool }), maxDepth: 5 },
        ];
        const { start } = world(...objectsOf([], [], { allow: [EVERYTHING], spawns }));
        const within = (bound: typeof holds): Wanted => {
          const covered = (kind: (typeof LISTS)[number]) =>
            ITEMS.filter((item) => tierAllows([{ allow: [{ ...bound, name: '' }], deny: [] }], kind, item));
          return { ...bound, ...Object.fromEntries(LISTS.map((kind) => [kind, covered(kind)])) };
        };
        let parent: { user: ReturnType<typeof accountOf>; scope: Scope | Wanted } = {
          user: accountOf('boss'),
          scope: within(holds),
        };
        for (const asked of chain) {
          const { user, manifest } = start(requestFor(asked), parent.user);
          for (const bound of [parent.scope, asked, within(pool ?? holds)])
            expectWithin(manifest.scope, bound);
          parent = { user, scope: manifest.scope };
        }
        handedDown += parent.scope.capabilities.length;
      },
    ),
    seeded,
  );
  expect(handedDown).toBeGreaterThan(50);
});
