import { describe, expect, test } from 'vitest';
import { ledgerName, type LedgerSpec } from '../../../src/api/ledger.ts';
import { agentName } from '../../../src/api/manifest.ts';
import { componentUser, DEFAULT_SYSTEM_NAMESPACE } from '../../../src/api/names.ts';
import { API_VERSION, ledgers } from '../../../src/api/resources.ts';
import { agentNameOf, impersonated, POD_NAME, sessionOf } from '../../../src/resolve/caller.ts';
import { boss, family, wanting } from '../../support/family.ts';
import {
  accountOf,
  manifestOf,
  NOW,
  platformPolicy,
  reasonsOf,
  specOf,
  taskOf,
} from '../../support/world.ts';

const gateway = impersonated(componentUser('gateway', DEFAULT_SYSTEM_NAMESPACE));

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

  test("a Job's pod is known by its name, and a Deployment's never passes for one", () => {
    const inPod = (pod: string) => agentNameOf('dyn-web-e0eaab', { ...boss, extra: { [POD_NAME]: [pod] } });
    expect(inPod('dyn-web-e0eaab-5d4f7b-x2k9q')).toBe('dyn-web-e0eaab');
    const manifest = manifestOf(family().ask(taskOf()));
    for (let uid = 0; uid < 300; uid++) {
      const job = agentName(manifest, String(uid));
      expect(inPod(`${job}-x2k9q`)).toBe(job);
    }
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

  test("a static parent's workspace is the one that all its rules name", () => {
    const holds = (...workspaces: string[]) => ({
      holds: { workspaces, workspaceAccess: 'readOnly' as const },
    });
    const answer = family(holds('notes', 'other'), holds('notes')).ask(
      taskOf({ delegation: { workspaceAccess: 'readOnly' } }),
      boss,
    );
    expect(manifestOf(answer).scope.workspace).toBe('notes');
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
