import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { explain } from '../../../src/analysis/explain.ts';
import type { Change } from '../../../src/analysis/remedy.ts';
import { valueAt } from '../../../src/api/parse.ts';
import type { PolicySpec, Selector } from '../../../src/api/policy.ts';
import type { RequestSpec } from '../../../src/api/request.ts';
import type { KubeObject } from '../../../src/api/resources.ts';
import { impersonated, type UserInfo } from '../../../src/resolve/caller.ts';
import { remit } from '../../support/remit.ts';
import { yamlOf } from '../../support/suites.ts';
import {
  accountOf,
  EVERYTHING,
  namespacePolicy,
  platformPolicy,
  specOf,
  taskOf,
  world,
} from '../../support/world.ts';

const OPEN = { allow: [EVERYTHING] };
const IMAGES = { name: 'images', images: ['*'] };
const BOSS = { name: 'boss', parents: ['boss'] };
const asking = (...requestedCapabilities: string[]) => taskOf({ delegation: { requestedCapabilities } });

function explained(objects: KubeObject[], spec: RequestSpec, user?: UserInfo) {
  const { view, ask } = world(...objects);
  return explain(ask(spec, user), view.policies('team1'));
}

function patched(objects: KubeObject[], changes: Change[]): KubeObject[] {
  const copies = structuredClone(objects);
  for (const {
    policy,
    patch: [{ path, value }],
  } of changes) {
    const steps = path.split('/').slice(1);
    const last = steps.pop() ?? '';
    const holder = valueAt(
      copies.find(({ metadata }) => metadata.name === policy),
      steps,
    );
    if (last === '-') (holder as unknown[]).push(value);
    else Object.assign(holder as object, { [last]: value });
  }
  return copies;
}

test('says what each tier and the parent said, and which condition was missed', () => {
  const objects = [
    platformPolicy({
      ...OPEN,
      deny: [{ name: 'no', capabilities: ['b'], message: 'Never.' }],
      spawns: [BOSS],
    }),
    namespacePolicy({
      allow: [IMAGES, { name: 'people', when: "requester.type == 'user'", capabilities: ['b'] }],
      spawns: [{ ...BOSS, holds: { capabilities: ['b'] } }],
    }),
  ];
  expect(explained(objects, asking('b'), accountOf('boss'))).toMatchObject([
    { kind: 'images', outcome: 'allowed', verdicts: [{ rule: 'everything' }, { rule: 'images' }] },
    {
      item: 'b',
      outcome: 'dropped',
      verdicts: [
        { by: 'platform', allows: false, policy: 'base', rule: 'no', message: 'Never.' },
        {
          by: 'namespace',
          allows: false,
          message: expect.stringContaining(
            "rule people of team lists it, but only when requester.type == 'user'",
          ),
        },
        { by: 'parent', allows: true },
      ],
    },
  ]);
});

test('does not call an item allowed while a tier has no policy', () => {
  expect(explained([platformPolicy(OPEN)], specOf())).toMatchObject([
    { outcome: 'refused', verdicts: [{ allows: true }, { allows: false }] },
  ]);
  expect(explained([platformPolicy({ ...OPEN, namespacePolicy: 'optional' })], specOf())).toMatchObject([
    { outcome: 'allowed' },
  ]);
});

test('a suggested change admits its item, and for nobody else', async () => {
  const selector = fc.record(
    {
      capabilities: fc.subarray(['a', 'b*', '*']),
      credentials: fc.subarray(['token', '*']),
      egress: fc.subarray(['x.example.com', '*.example.com:80']),
      workspaces: fc.subarray(['notes']),
      workspaceAccess: fc.constantFrom('readOnly', 'readWrite' as const),
      where: fc.constantFrom("item != 'a'", "item.size() < 6 // it's short"),
    },
    { requiredKeys: ['capabilities'] },
  ) as fc.Arbitrary<Selector>;
  const tier = fc
    .tuple(selector, fc.option(selector), fc.option(selector))
    .map(([allow, deny, holds]): PolicySpec => ({
      allow: [IMAGES, { name: 'some', ...allow }],
      ...(deny && { deny: [{ name: 'no', ...deny }] }),
      spawns: [{ ...BOSS, ...(holds && { holds, pool: holds }) }],
    }));
  const spec = taskOf({
    delegation: {
      requestedCapabilities: ['a', "b'c"],
      requestedCredentials: ['token'],
      requestedEgress: ['X.example.com:80'],
      workspace: 'notes',
      workspaceAccess: 'readWrite',
    },
  });
  const allowed = (objects: KubeObject[], user: UserInfo) => {
    const { allowed, reasoning, warnings } = world(...objects).ask(spec, user);
    expect({ allowed, warnings }).toEqual({ allowed: true, warnings: [] });
    return reasoning?.admitted;
  };
  let tried = 0;
  await fc.assert(
    fc.property(
      tier,
      tier,
      fc.constantFrom(impersonated('o"brien'), accountOf('boss')),
      (platform, team, user) => {
        const objects = JSON.parse(
          JSON.stringify([platformPolicy(platform), namespacePolicy(team)]),
        ) as KubeObject[];
        for (const { kind, item, remedy } of explained(objects, spec, user)) {
          if (!remedy) continue;
          tried++;
          const changed = patched(objects, remedy.changes);
          expect(allowed(changed, user)?.[kind]).toContain(item);
          expect(allowed(changed, impersonated('bob'))).toEqual(allowed(objects, impersonated('bob')));
        }
      },
    ),
    { seed: 1, numRuns: 15, endOnFailure: true },
  );
  expect(tried).toBeGreaterThan(50);
});

test('a suggested credential is tied to the image, and an image that is refused gets a change too', () => {
  const objects = [platformPolicy(OPEN), namespacePolicy({})];
  const spec = specOf({ delegation: { requestedCredentials: ['token'] } });
  const items = explained(objects, spec);
  expect(items.map(({ outcome }) => outcome)).toEqual(['refused', 'dropped']);

  const { ask } = world(...patched(objects, items[0]?.remedy?.changes ?? []));
  expect(ask(spec).allowed).toBe(true);
  const withToken = world(...patched(objects, items[1]?.remedy?.changes ?? []));
  const credentials = (containerImage: string) =>
    withToken.ask({ ...spec, agent: { image: { containerImage } } }).reasoning?.admitted.credentials;
  expect(credentials('ghcr.io/example/agent:2')).toEqual(['token']);
  expect(credentials('ghcr.io/example/other:1')).toEqual([]);
});

describe('no change is offered', () => {
  test.each<[string, PolicySpec, RequestSpec, string]>([
    ['for a model without a route', {}, taskOf({ agent: { modelRef: 'coder' } }), 'modelRoutes'],
    [
      'for an address that the proxy would close anyway',
      { deny: [{ name: 'no', egress: ['10.0.0.0/8'] }] },
      taskOf({ delegation: { requestedEgress: ['10.0.0.1'] } }),
      'the proxy closes',
    ],
    [
      'for a pool that is not in force yet',
      { spawns: [{ ...BOSS, holds: { capabilities: ['*'], when: "'done' in session.state" } }] },
      asking('a'),
      "only when 'done' in",
    ],
  ])('%s', (_, platform, spec, obstacle) => {
    const objects = [
      platformPolicy({ ...OPEN, spawns: [BOSS], ...platform }),
      namespacePolicy({ ...OPEN, spawns: [BOSS] }),
    ];
    expect(explained(objects, spec, accountOf('boss')).at(-1)?.remedy).toEqual({
      changes: [],
      obstacle: expect.stringContaining(obstacle),
    });
  });

  test('for what a dynamic parent was not admitted with', () => {
    const spec = { ...OPEN, spawns: [{ name: 'any', parents: ['dyn-*'] }] };
    const { view, ask, start } = world(platformPolicy(spec), namespacePolicy(spec));
    const { user } = start(specOf(), undefined, 'lead');
    expect(explain(ask(asking('a'), user), view.policies('team1')).at(-1)?.remedy?.obstacle).toContain(
      "the parent's own request, lead,",
    );
  });
});

describe('on exported files', () => {
  const team = (...capabilities: string[]) => namespacePolicy({ allow: [{ ...IMAGES, capabilities }] });
  const { request } = world(platformPolicy(OPEN), team('old')).start(asking('old', 'new'), undefined, 'job');
  const run = (name: string, ...objects: object[]) =>
    remit(['explain', name, '-f', '-', '-o', 'json'], {
      input: yamlOf(platformPolicy(OPEN), team('new'), ...objects),
    });

  test('it tells what was admitted from what policy says today', async () => {
    expect(JSON.parse((await run('job', request)).stdout)).toMatchObject({
      requester: 'user:alice',
      admitted: { capabilities: ['old'] },
      dropped: [{ item: 'new' }],
      items: [
        { kind: 'images' },
        { item: 'old', outcome: 'dropped', remedy: { changes: [{ tier: 'namespace' }] } },
        {
          item: 'new',
          verdicts: [{ allows: true }, { allows: true }, { by: 'admission' }],
          remedy: { obstacle: expect.stringContaining('submit a new request') },
        },
      ],
    });
  });

  test.concurrent.for<[string, object[], string]>([
    ['is not there', [], 'found no DynamicAgentRequest job'],
    [
      'is in two namespaces',
      [request, { ...request, metadata: { name: 'job', namespace: 'team2' } }],
      'choose one with -n',
    ],
    ['was never submitted', [{ ...request, status: undefined }], 'use remit check --explain'],
    ['has been altered', [{ ...request, spec: asking('other') }], 'the spec has changed'],
  ])('it exits 2 for a request that %s', async ([, objects, message], { expect }) => {
    expect(await run('job', ...objects)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(message),
    });
  });
});
