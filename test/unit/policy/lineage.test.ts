import { describe, expect, test } from 'vitest';
import { ledgerName, type LedgerSpec } from '../../../src/api/ledger.ts';
import { componentUser, DEFAULT_SYSTEM_NAMESPACE } from '../../../src/api/names.ts';
import type { PolicySpec, SpawnRule } from '../../../src/api/policy.ts';
import { API_VERSION, ledgers } from '../../../src/api/resources.ts';
import { impersonated, sessionOf } from '../../../src/resolve/caller.ts';
import { revocations } from '../../../src/resolve/revocation.ts';
import {
  accountOf,
  EVERYTHING,
  manifestOf,
  namespacePolicy,
  NOW,
  platformPolicy,
  reasonsOf,
  specOf,
  taskOf,
  world,
} from '../../support/world.ts';

const boss = accountOf('boss');
const gateway = impersonated(componentUser('gateway', DEFAULT_SYSTEM_NAMESPACE));
const rule = (more: Partial<SpawnRule> = {}) => ({ name: 'spawn', parents: ['boss', 'dyn-*'], ...more });
const family = (
  platform: Partial<SpawnRule> = {},
  namespace: Partial<SpawnRule> = {},
  more: PolicySpec = {},
) =>
  world(
    platformPolicy({ allow: [EVERYTHING], spawns: [rule(platform)], ...more }),
    namespacePolicy({ allow: [EVERYTHING], spawns: [rule(namespace)] }),
  );
const wanting = (...requestedCapabilities: string[]) => taskOf({ delegation: { requestedCapabilities } });

describe('who asks', () => {
  test('a ServiceAccount is an agent unless the platform names it as a workflow, and a dyn- one always is', () => {
    const { ask } = family({}, {}, { workflows: ['argocd/*'] });
    expect(manifestOf(ask(specOf(), accountOf('sync', 'argocd'))).requester).toBe('workflow:argocd/sync');
    expect(reasonsOf(ask(specOf(), accountOf('dyn-x-a13f92', 'argocd')))).toEqual([
      'SpawnNotAllowed metadata.namespace',
    ]);
    expect(reasonsOf(ask(taskOf(), accountOf('stranger')))).toEqual([
      'SpawnNotAllowed spec.parent',
      'SpawnNotAllowed spec.parent',
    ]);
    expect(reasonsOf(ask(specOf(), boss))).toEqual(['SpawnNotAllowed spec.mode']);
  });

  test('a parent is believed only from that agent or the gateway, and a session only from the gateway', () => {
    const { ask } = family();
    const claim = taskOf({ parent: { agentRef: { name: 'boss' }, sessionRef: 'chosen' } });
    for (const user of [impersonated('alice'), accountOf('other')])
      expect(reasonsOf(ask(claim, user))).toEqual(['UntrustedParent spec.parent']);
    expect(manifestOf(ask(claim, boss)).parent?.session).toBe(sessionOf(boss));
    expect(manifestOf(ask(claim, gateway))).toMatchObject({
      requester: 'agent:team1/boss',
      parent: { name: 'boss', session: 'chosen' },
    });
    expect(reasonsOf(ask(taskOf(), gateway))).toEqual(['UntrustedParent spec.parent']);
  });

  test('a rule about the root holds for everything below', () => {
    const { ask, start, view } = family({ maxDepth: 2 });
    const child = start(wanting('a', 'b'), start(wanting('a', 'b')).user);
    view.put(
      platformPolicy(
        {
          deny: [
            { name: 'alice', when: "requester.name == 'alice' && parent.depth == 1", capabilities: ['b'] },
          ],
        },
        'more',
      ),
    );
    expect(child.admitted.effectiveRequester).toBe('user:alice');
    expect(manifestOf(ask(wanting('a', 'b'), child.user)).scope.capabilities).toEqual(['a']);
  });

  test('a parent spawns nothing once it or an ancestor is cancelled, or replaced under its name', () => {
    const { ask, start, view } = family({ maxDepth: 3 });
    const top = start(taskOf(), undefined, 'top');
    const child = start(taskOf(), top.user);
    expect(ask(taskOf(), child.user).allowed).toBe(true);
    view.put({ ...top.request, spec: { ...top.request.spec, cancellation: { requested: true } } });
    start(taskOf(), undefined, 'top');
    for (const { user } of [top, child])
      expect(reasonsOf(ask(taskOf(), user))).toEqual(['UntrustedParent spec.parent']);
  });
});

describe('what a child may get', () => {
  test('a static parent holds nothing unless a rule says so, and then passes on only its pool', () => {
    expect(family().ask(wanting('a'), boss).dropped).toMatchObject([{ item: 'a', by: 'parent' }]);
    const answer = family(
      { pool: { capabilities: ['a', 'c'] } },
      { holds: { capabilities: ['a', 'b'] } },
    ).ask(wanting('a', 'b', 'c'), boss);
    expect(manifestOf(answer).scope.capabilities).toEqual(['a']);
    expect(answer.dropped).toMatchObject([
      { item: 'b', by: 'parent', policy: 'base', message: "it is outside the parent's pool" },
      { item: 'c', by: 'parent', policy: 'team', message: 'the parent does not hold it' },
    ]);
  });

  test('a Secret in envVars is bounded by the parent too', () => {
    const spec = taskOf({
      agent: { envVars: [{ name: 'A', valueFrom: { secretKeyRef: { name: 's', key: 'k' } } }] },
    });
    expect(family({ holds: {} }).ask(spec, boss).refusals).toMatchObject([{ reason: 'ReferenceNotAllowed' }]);
  });

  test("a child that names no workspace gets its parent's", () => {
    const { ask, start } = family({
      holds: { workspaces: ['notes'], workspaceAccess: 'readWrite' },
      maxDepth: 2,
    });
    const child = start(taskOf({ delegation: { workspaceAccess: 'readOnly' } }), boss);
    const grandchild = ask(taskOf({ delegation: { workspaceAccess: 'readWrite' } }), child.user);
    expect(manifestOf(grandchild).scope).toMatchObject({ workspace: 'notes', workspaceAccess: 'readOnly' });
  });

  test("the strictest value wins, starting from the platform's defaults", () => {
    const { ask, start } = family(
      { maxCreationsPerHour: 100 },
      { maxCreationsPerSession: 9, maxConcurrent: 2, maxDepth: 5, approval: { count: 0 } },
    );
    expect(ask(taskOf(), boss)).toMatchObject({
      spawn: { maxCreationsPerSession: 3, maxCreationsPerHour: 100, maxConcurrent: 2 },
      approvals: [{ rule: 'platform/base/spawns/spawn', count: 1 }],
    });
    expect(ask(taskOf(), start(taskOf(), boss).user).refusals[0]?.message).toContain('maxDepth is 1');
  });

  test('the ledger refuses at a cap, unlocks rules by its state, and forgets with time', () => {
    const { ask, view } = family(
      { holds: { capabilities: ['book'] }, maxCreationsPerHour: 2 },
      {},
      {
        deny: [{ name: 'first', capabilities: ['book'], when: '!has(session.state.done)' }],
      },
    );
    const at = new Date(NOW).toISOString();
    const record = (created: number, recent: string[]) => {
      const spec: LedgerSpec = {
        namespace: 'team1',
        parent: 'boss',
        recent,
        active: [],
        sessions: [{ id: sessionOf(boss), created, state: { done: true }, lastUsed: at }],
      };
      view.put({
        apiVersion: API_VERSION,
        kind: ledgers.kind,
        metadata: { name: ledgerName('team1', 'boss') },
        spec,
      });
    };
    record(1, [at]);
    expect(manifestOf(ask(wanting('book'), boss)).scope.capabilities).toEqual(['book']);
    record(3, [at, at]);
    const capsAfter = (hours: number) =>
      ask(taskOf(), boss, { now: NOW + hours * 3_600_000 }).refusals.map(
        ({ message }) => /max\w+/.exec(message)?.[0],
      );
    expect([0, 2, 25].map(capsAfter)).toEqual([
      ['maxCreationsPerSession', 'maxCreationsPerHour'],
      ['maxCreationsPerSession'],
      [],
    ]);
  });
});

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
});
