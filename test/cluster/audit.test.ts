import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import type { Holder } from '../../src/analysis/audit/holder.ts';
import { detailOf } from '../../src/analysis/detail.ts';
import { serviceAccountUser } from '../../src/api/names.ts';
import type { StoredRequest } from '../../src/api/request.ts';
import { requests } from '../../src/api/resources.ts';
import { giveVerdict } from '../../src/dashboard/verdict.ts';
import { until } from '../../src/dev/until.ts';
import { binding } from '../../src/install/rbac.ts';
import { verifierOf } from '../../src/signing/keys.ts';
import { REMIT, startCluster } from '../support/cluster.ts';
import { folderOf, remit } from '../support/remit.ts';
import { tenant, type Followed } from '../support/tenant.ts';
import { EVERYTHING, namespacePolicy, platformPolicy, specOf, taskOf } from '../support/world.ts';

const spawns = [{ name: 'any', parents: ['dyn-*'], approval: { count: 0 } }];
const PLATFORM = platformPolicy({
  allow: [EVERYTHING],
  deny: [{ name: 'no-admin', capabilities: ['*.admin'] }],
  approvals: [{ name: 'writes', capabilities: ['*.write'], count: 2 }],
  modelRoutes: [
    { name: 'coder', baseUrl: 'https://llm.example.com/v1', apiKeySecret: { name: 'llm', key: 'key' } },
  ],
  spawns,
});

// The audit trail is written at every level.
const quiet = ['--log-level=error'];
const cluster = await startCluster({
  servers: ['webhook', 'reconciler'],
  flags: { webhook: quiet, reconciler: quiet },
});
afterAll(cluster.stop);
await cluster.apply(
  PLATFORM,
  binding({ name: 'audrey' }, { kind: 'ClusterRole', name: 'remit-auditor' }, [
    { kind: 'User', name: 'audrey' },
  ]),
);

const flags = (namespace: string, user: string) => [
  '--kubeconfig',
  cluster.kubeconfig,
  '-n',
  namespace,
  '--as',
  user,
];
const holding = (...requestedCapabilities: string[]) => ({ delegation: { requestedCapabilities } });

/** A running command, with all that it has printed so far. */
function started(program: string, args: string[]) {
  const child = spawn(program, args);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += String(chunk)));
  onTestFinished(() => void child.kill());
  return { child, output: () => output, status: once(child, 'close').then(([status]) => status as number) };
}

async function family() {
  const team = await tenant(cluster, { spawns });
  const lead = await team.ask(
    'lead',
    specOf({ agent: { modelRef: 'coder' }, ...holding('web.search', 'db.admin') }),
  );
  const { generatedAgent } = await lead.reaches({ phase: 'Materializing' });
  const asLead = cluster.as(serviceAccountUser(team.namespace, generatedAgent?.name ?? ''));
  const spawnChild = (name: string) => team.ask(name, taskOf(holding('web.search')), asLead);
  return { ...team, lead, spawnChild };
}

describe('remit audit', () => {
  test('gives an auditor the same answer from the cluster, an export and the logs', async () => {
    const { namespace, spawnChild } = await family();
    await (await spawnChild('child')).reaches({ phase: 'Materializing' });
    const audit = async (...args: string[]) => {
      const { status, stdout, stderr } = await remit([
        'audit',
        '-o',
        'json',
        ...flags(namespace, 'audrey'),
        ...args,
      ]);
      expect(status, stderr).toBe(0);
      const rows = (JSON.parse(stdout) as Holder[]).map(({ phase, startedAt, ...row }) => row);
      return rows.sort((a, b) => a.name.localeCompare(b.name));
    };
    const exported = async (what: string) =>
      (await cluster.kubectl(['get', ...what.split(' '), '-o', 'yaml'])).stdout;
    const folder = folderOf({
      'all.yaml': await exported('dar,agentpolicies,platformagentpolicies,namespaces -A'),
      'keys.yaml': await exported('configmap remit-stamp-keys -n remit-system'),
    });

    const live = await audit();
    expect(live).toMatchObject([
      { name: 'child', root: 'user:alice', holds: { capabilities: ['web.search'] }, secrets: [] },
      { name: 'lead', holds: { capabilities: ['web.search'] }, secrets: ['llm'], hosts: ['llm.example.com'] },
    ]);
    expect(await audit('-f', join(folder, 'all.yaml'), '--keys', join(folder, 'keys.yaml'))).toEqual(live);
    await expect.poll(() => audit('--log', join(cluster.dir, 'reconciler.log'))).toEqual(live);
  });

  test('previews the very losses that the reconciler then records', async () => {
    const { namespace, lead, spawnChild } = await family();
    const child = await spawnChild('child');
    await child.reaches({ phase: 'Materializing' });
    const deny = [{ name: 'no-web', when: 'parent == null', capabilities: ['web.*'] }];
    const draft = namespacePolicy({ allow: [EVERYTHING], spawns, deny }, 'team', namespace);
    const audit = (...args: string[]) =>
      remit(['audit', '-o', 'json', ...flags(namespace, 'audrey'), ...args], {
        input: JSON.stringify(draft),
      });

    const preview = await audit('-p', '-');
    const [ofChild, ofLead] = JSON.parse(preview.stdout) as Holder[];
    expect([preview.status, ofLead?.lost, ofChild?.lost]).toMatchObject([
      1,
      [{ rule: 'no-web' }],
      [{ by: 'parent' }],
    ]);
    await cluster.apply(draft);
    await lead.reaches({ revoked: ofLead?.lost });
    await child.reaches({ revoked: ofChild?.lost });
    expect(await audit()).toMatchObject({ status: 1, stdout: expect.stringContaining('BeyondPolicy') });
  });

  test('names the role that a caller lacks', async () => {
    expect(await remit(['audit', ...flags('default', 'nobody')])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('remit-auditor'),
    });
  });
});

test('remit tree --watch shows a child come and go', async () => {
  const { namespace, spawnChild } = await family();
  const { output } = started(process.execPath, [REMIT, 'tree', '--watch', ...flags(namespace, 'alice')]);
  const picture = () => output().trimEnd().split('\n\n').at(-1);
  const alone = 'user:alice\n└─ lead  Materializing  web.search model:coder  dropped: db.admin';

  await expect.poll(picture).toBe(alone);
  const child = await spawnChild('child');
  await expect.poll(picture).toBe(`${alone}\n   └─ child  Materializing  web.search`);
  await cluster.admin.delete(requests, child);
  await expect.poll(picture).toBe(alone);
});

describe('remit approve and reject', () => {
  async function pending() {
    const team = await tenant(cluster);
    await cluster.grantApproval(team.namespace, 'alice', 'bob', 'carol');
    async function ask(prompt = 'Work.'): Promise<Followed> {
      const request = await team.ask('writer', taskOf({ task: { prompt }, ...holding('db.write') }));
      await until('it to wait', async () => (await request.condition('Approved'))?.status === 'False');
      return request;
    }
    const answer = (user: string, ...args: string[]) =>
      remit([...args, 'writer', ...flags(team.namespace, user)]);
    return { ...team, ask, answer };
  }

  test('show what is granted, refuse the requester, and let it start once enough people agree', async () => {
    const { ask, answer } = await pending();
    const request = await ask('Tidy up.\n  Rule   none\x1b[2J');
    expect(await answer('alice', 'approve')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('your own request'),
    });

    const first = await answer('bob', 'approve', '--reason', 'ticket 7');
    expect(first.status).toBe(0);
    expect(first.stdout).toMatch(
      /Requester +user:alice\n +Image +ghcr.io\/example\/agent:1\n[^]*Grants +capabilities db.write\n[^]*\| +Rule +none\\u001b\[2J\n[^]*It still needs 1 more/,
    );
    expect((await answer('carol', 'approve')).stdout).toMatch(
      /1 of 2[^]*Approved by +bob: ticket 7[^]*writer approved\n$/,
    );
    await request.reaches({ phase: 'Materializing' });
    expect(await answer('carol', 'reject')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('not waiting'),
    });
  });

  test.runIf(process.platform === 'linux')('ask first on a terminal', async () => {
    const { namespace, ask } = await pending();
    const request = await ask();
    async function typing(keys: string): Promise<number> {
      const command = [
        process.execPath,
        REMIT,
        'reject',
        'writer',
        '--reason',
        'no',
        ...flags(namespace, 'bob'),
      ];
      const { child, output, status } = started('script', [
        '-qec',
        command.map((word) => `'${word}'`).join(' '),
        '/dev/null',
      ]);
      await expect.poll(output).toContain('Reject writer? [y/N]');
      child.stdin.write(keys);
      return status;
    }
    expect([await typing('\r'), await typing('\x03')]).toEqual([1, 1]);
    expect((await request.status()).phase).toBe('Admitted');
    expect(await typing('y\r')).toBe(0);
    await request.reaches({ phase: 'Failed', message: 'Rejected by bob: no' });
  });

  test('never answer for another request that has taken the name of the one shown', async () => {
    const { ask } = await pending();
    const verifier = verifierOf(cluster.keys.stamp);
    const detail = async (request: Followed) => detailOf(verifier, (await request.read()) as StoredRequest);
    const first = await ask();
    const shown = await detail(first);
    await cluster.admin.delete(requests, first);
    await first.gone();
    const second = await ask('Something else.');

    await expect(giveVerdict(cluster.as('bob'), verifier, shown, 'approve')).rejects.toThrow('created again');
    expect((await detail(second)).verdicts).toEqual([]);
  });
});
