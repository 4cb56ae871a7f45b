import { describe, expect, test } from 'vitest';
import type { Revoked } from '../../../src/api/decision.ts';
import type { PolicySpec } from '../../../src/api/policy.ts';
import type { RequestSpec } from '../../../src/api/request.ts';
import { revocations } from '../../../src/resolve/revocation.ts';
import { boss, family, spawnRule, wanting } from '../../support/family.ts';
import { EVERYTHING, manifestOf, namespacePolicy, NOW, platformPolicy, taskOf } from '../../support/world.ts';

describe('revocation', () => {
  const running = (more: PolicySpec = {}) => {
    const { start, view, ask } = family({}, {}, more);
    const agent = start(
      taskOf({ delegation: { requestedCapabilities: ['a', 'b'], requestedEgress: ['a.example'] } }),
    );
    const revoked = (now = NOW, request = agent.request) => revocations(view, request, agent.admitted, now);
    return { view, ask, agent, revoked };
  };

  test('lists what a new rule denies, the image and address ranges too, and binds new children', () => {
    const { view, ask, agent, revoked } = running();
    expect(revoked()).toEqual([]);
    view.put(
      platformPolicy(
        { deny: [{ name: 'd', capabilities: ['b'], images: ['*'], egress: ['10.0.0.0/8'] }] },
        'more',
      ),
    );
    const lost = revoked();
    expect(lost?.map(({ kind, item }) => `${kind} ${item}`)).toEqual([
      'images ghcr.io/example/agent:1',
      'capabilities b',
      'deniedRanges 10.0.0.0/8',
    ]);

    view.remove(platformPolicy({}, 'more'));
    view.put({ ...agent.request, status: { ...agent.request.status, revoked: lost } });
    expect(manifestOf(ask(wanting('a', 'b'), agent.user)).scope.capabilities).toEqual(['a']);
  });

  test('follows a condition on the time', () => {
    const { revoked } = running({
      deny: [{ name: 'later', capabilities: ['a'], when: "now > timestamp('2027-01-05T13:00:00Z')" }],
    });
    expect([revoked(), revoked(NOW + 7_200_000)]).toMatchObject([[], [{ item: 'a', rule: 'later' }]]);
  });

  test('changes nothing while a policy is missing or failing', () => {
    const { view, revoked } = running();
    view.put(namespacePolicy({ allow: [{ ...EVERYTHING, when: "object.metadata.labels.gone == ''" }] }));
    expect(revoked()).toBeUndefined();
    view.remove(namespacePolicy({}));
    expect(revoked()).toBeUndefined();
  });

  test('cannot be dodged by editing a label that a condition reads', () => {
    const labelled = (labels: Record<string, string>, policy: PolicySpec) => {
      const { start, view } = family({}, {}, policy);
      const { request, admitted } = start(wanting('a'));
      view.put(
        platformPolicy(
          { deny: [{ name: 'd', capabilities: ['a'], when: "!('n' in object.metadata.labels)" }] },
          'more',
        ),
      );
      return revocations(view, { ...request, metadata: { ...request.metadata, labels } }, admitted, NOW);
    };
    const brittle = "int(object.metadata.labels[?'n'].orValue('1')) == 1";
    for (const policy of [{ require: [{ name: 'r', expression: brittle }] }, { match: brittle }]) {
      expect(labelled({ n: 'x' }, policy)).toMatchObject([{ item: 'a', rule: 'd' }]);
    }
  });

  test("of the platform's is not held up by a namespace that breaks or deletes its policy", () => {
    const { view, revoked } = running();
    view.put(platformPolicy({ deny: [{ name: 'd', capabilities: ['b'] }] }, 'more'));
    view.put(namespacePolicy({ match: 'nonsense(' }));
    expect(revoked()).toMatchObject([{ item: 'b', rule: 'd' }]);
    view.remove(namespacePolicy({}));
    expect(revoked()).toMatchObject([{ item: 'b', rule: 'd' }]);
  });

  test('takes everything from a request whose spec was altered', () => {
    const { agent, revoked } = running();
    expect(revoked(NOW, { ...agent.request, spec: wanting('a') })).toHaveLength(4);
  });

  test('takes a model whose route has another host or Secret, and no other change of it does', () => {
    const route = {
      name: 'm',
      baseUrl: 'https://a.example/v1',
      model: 'one',
      apiKeySecret: { name: 's', key: 'k' },
    };
    const { start, view } = family({}, {}, { modelRoutes: [route] });
    const { request, admitted } = start(taskOf({ agent: { modelRef: 'm' } }));
    const after = (change: Partial<typeof route>) => {
      view.put(platformPolicy({ allow: [EVERYTHING], modelRoutes: [{ ...route, ...change }] }));
      return revocations(view, request, admitted, NOW);
    };
    expect(after({ model: 'two', baseUrl: 'https://a.example/v2' })).toEqual([]);
    expect(after({ baseUrl: 'https://b.example/v1' })).toMatchObject([{ kind: 'model', item: 'm' }]);
    expect(after({ apiKeySecret: { name: 't', key: 'k' } })).toMatchObject([{ kind: 'model', item: 'm' }]);
    view.remove(platformPolicy({}));
    expect(revocations(view, request, admitted, NOW)).toBeUndefined();
  });
});

describe('a running child', () => {
  const ONLY_B = { ...EVERYTHING, capabilities: ['b'] };
  const gated = (...capabilities: string[]) => ({
    name: 'gated',
    capabilities,
    when: 'session.state.done == true',
  });

  function child(spec: RequestSpec, holds: object, ...allow: NonNullable<PolicySpec['allow']>) {
    const { start, view } = family({ holds });
    const setTeam = (policy: PolicySpec) =>
      view.put(namespacePolicy({ allow: [EVERYTHING], spawns: [spawnRule()], ...policy }));
    setTeam({ allow: [EVERYTHING, ...allow] });
    const { request, admitted } = start(spec, boss);
    let revoked: Revoked[] = [];
    return {
      setTeam,
      setHolds: (holds: object) =>
        view.put(platformPolicy({ allow: [EVERYTHING], spawns: [spawnRule({ holds })] })),
      lost: () => {
        revoked = revocations(view, { ...request, status: { revoked } }, admitted, NOW) ?? revoked;
        return revoked.map(({ item }) => item);
      },
    };
  }

  test('is not shielded by a rule that has failed for it from the start', () => {
    const { setTeam, lost } = child(wanting('a', 'b'), { capabilities: ['*'] }, gated('*'));
    setTeam({ allow: [ONLY_B, gated('*')] });
    expect(lost()).toEqual(['a']);
    setTeam({ allow: [EVERYTHING, gated('*')] });
    expect(lost()).toEqual([]);
  });

  test('is spared only what a rule that begins to fail could have allowed, and gets back what returns', () => {
    const { setTeam, setHolds, lost } = child(wanting('a', 'b', 'c'), { capabilities: ['*'] });
    setTeam({ allow: [ONLY_B, gated('c')] });
    expect(lost()).toEqual(['a']);
    setTeam({ allow: [EVERYTHING, gated('*')] });
    expect(lost()).toEqual([]);
    setHolds({ capabilities: ['a', 'b'] });
    expect(lost()).toEqual(['c']);
  });

  test('loses all when a tier stops naming its parent', () => {
    const { setTeam, lost } = child(wanting('a', 'b'), { capabilities: ['*'] });
    setTeam({ spawns: [spawnRule({ pool: { capabilities: ['b'] } })] });
    expect(lost()).toEqual(['a']);
    setTeam({ spawns: [] });
    expect(lost()).toEqual(['a', 'b']);
  });

  test('keeps an inherited workspace when its parent is given another', () => {
    const holding = (...workspaces: string[]) => ({ workspaces, workspaceAccess: 'readOnly' });
    const { setHolds, lost } = child(
      taskOf({ delegation: { workspaceAccess: 'readOnly' } }),
      holding('notes'),
    );
    setHolds(holding('notes', 'scratch'));
    expect(lost()).toEqual([]);
    setHolds(holding('scratch'));
    expect(lost()).toEqual(['notes', 'readOnly']);
  });
});
