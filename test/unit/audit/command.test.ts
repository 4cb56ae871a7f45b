import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { PUBLIC_KEYS } from '../../../src/api/names.ts';
import { parseDocuments } from '../../../src/cli/documents.ts';
import { csv, table } from '../../../src/cli/table.ts';
import { impersonated } from '../../../src/resolve/caller.ts';
import { generateKeys } from '../../../src/signing/keys.ts';
import { folderOf, remit } from '../../support/remit.ts';
import { asJson, logLine, stampingWorld, startRecord } from '../../support/stamped.ts';
import { EVERYTHING, namespacePolicy, platformPolicy, specOf } from '../../support/world.ts';

const POLICIES = [platformPolicy({ allow: [EVERYTHING] }), namespacePolicy({ allow: [EVERYTHING] })];
const { signer, start, decision } = await stampingWorld(...POLICIES);
const SPEC = specOf({ delegation: { requestedCapabilities: ['db.read'], requestedCredentials: ['db'] } });
const reader = start('reader', SPEC).request;
const idler = start('idler', specOf(), impersonated('bob')).request;
const forged = { ...idler, metadata: { ...idler.metadata, name: 'forged' } };

const listOf = (...items: object[]) => stringify(asJson({ apiVersion: 'v1', kind: 'List', items }));
const jwks = JSON.stringify(signer.publicKeys);
const who = { namespace: 'team1', name: 'reader', uid: 'uid-0' };
const STARTED = logLine('2027-01-05T12:00:01.000Z', startRecord(who, { secrets: ['db'] }));
const ENDED = logLine('2027-01-06T08:00:00.000Z', {
  event: 'end',
  ...who,
  agent: 'dyn-reader',
  phase: 'Completed',
});
const FILES = {
  'requests.yaml': listOf(reader, idler),
  'forged.yaml': listOf(forged),
  'policies.yaml': listOf(...POLICIES),
  'draft.yaml': listOf(namespacePolicy({ allow: [{ name: 'images', images: ['*'], credentials: ['*'] }] })),
  'keys.json': jwks,
  'configmap.yaml': stringify({ apiVersion: 'v1', kind: 'ConfigMap', data: { [PUBLIC_KEYS.key]: jwks } }),
  'webhook.log': `starting\n${logLine('2027-01-05T12:00:00.000Z', decision('reader', SPEC))}\n`,
  'old.log.gz': gzipSync(`${STARTED}\n`),
  'new.log': `[pod/remit-reconciler-1/reconciler] ${ENDED}`,
  'powershell.log': Buffer.from(`\uFEFF${STARTED}\r\n`, 'utf16le'),
  'cut.log': `${ENDED}\n${STARTED.slice(0, 200)}\n`,
};

const audit = (args: string, files: Record<string, string> = {}, input = '') =>
  remit(['audit', ...args.split(' ')], { cwd: folderOf({ ...FILES, ...files }), input });

describe('on an export', () => {
  test('prints who holds what, and counts overlapping files once', async () => {
    expect(await audit('-f requests.yaml policies.yaml - --keys configmap.yaml', {}, listOf(reader))).toEqual(
      {
        status: 0,
        stdout: [
          'NAMESPACE   NAME     REQUESTER    PHASE     CAPABILITIES   SECRETS   HOSTS   WORKSPACE\n',
          'team1       idler    user:bob     Running   -              -         -       -\n',
          'team1       reader   user:alice   Running   db.read        db        -       -\n',
        ].join(''),
        stderr: '2 requests checked, 2 shown, 0 with findings.\n',
      },
    );
  });

  test('exits 1 on a forged stamp that the filters hide, and says when it had no policy to compare with', async () => {
    const { status, stdout, stderr } = await audit(
      '-f requests.yaml forged.yaml --keys keys.json --credential db -o json',
    );
    expect(status).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject([{ name: 'reader', secrets: ['db'], findings: [] }]);
    expect(stderr).toMatch(/only stamps were checked[^]*1 with findings \(the filters hide 1\)/);
  });

  test('refuses exports that disagree about a policy', async () => {
    const { status, stderr } = await audit('-f requests.yaml policies.yaml draft.yaml --keys keys.json');
    expect([status, stderr]).toEqual([
      2,
      expect.stringMatching(/^error: draft.yaml:.*team1\/team is also in these files/),
    ]);
  });

  test('previews a draft in place of the policy of its name', async () => {
    const { status, stdout } = await audit(
      '-f requests.yaml policies.yaml --keys keys.json -p draft.yaml -o csv',
    );
    expect(status).toBe(1);
    expect(stdout.split('\r\n')[2]).toMatch(
      /^team1,reader,.*,capabilities db.read,,WouldLose: capabilities db.read/,
    );
  });

  test('reads a large List an item at a time, to the same effect', () => {
    const item = (index: number) => ({
      kind: 'ConfigMap',
      data: { index, text: `${'x'.repeat(30_000)}\n- y\nitems:\n- z\n\n` },
    });
    const items = Array.from({ length: 40 }, (_, index) => item(index));
    const text = stringify({ apiVersion: 'v1', items, kind: 'List' }, { indentSeq: false });
    const read = (yaml: string) => parseDocuments(yaml, 'export.yaml').map(({ value }) => value);
    expect(read(text)).toEqual(items);
    expect(read(text.replaceAll('\n', '\r\n'))).toEqual(items);
    expect(read(`${text}---\nkind: Namespace\n`)).toEqual([...items, { kind: 'Namespace' }]);
    expect(() => read(text.replace('index: 1\n', 'index: @\n'))).toThrow('export.yaml:14:12');
  });

  test('never quotes a key file, which may hold a private key', async () => {
    const keys = await generateKeys();
    const { status, stderr } = await audit('-f requests.yaml --keys k', {
      k: JSON.stringify(keys).slice(0, -1),
    });
    expect([status, stderr]).toEqual([2, 'error: k: not a JWKS: it is not JSON\n']);
  });
});

describe('on logs', () => {
  test('says who could read a Secret on a day, from several files', async () => {
    const { status, stdout } = await audit(
      '--log new.log webhook.log old.log.gz --at 2027-01-06 --credential db',
    );
    expect(status).toBe(0);
    expect(stdout).toMatch(/\nteam1 +reader +user:alice +2027-01-05T12:00:01Z +2027-01-06T08:00:00Z +- +db /);
  });

  test('exits 1 when a damaged or missing line may hide an agent', async () => {
    const { status, stderr } = await audit('--log cut.log --at 2027-01-05');
    expect(status).toBe(1);
    expect(stderr).toContain('warning: cut.log:2: the record is cut short');
    expect(stderr).toContain('team1/reader may have run then, but its start is not in these logs');
  });

  test('exits 1 when the logs begin during the time, or an agent loses what it was not seen to get', async () => {
    const late = await audit('--log old.log.gz new.log --at 2027-01-05');
    expect([late.status, late.stderr]).toEqual([1, expect.stringContaining('the logs begin after')]);
    const revoked = logLine('2027-01-05T12:00:00.000Z', { event: 'revocation', ...who, revoked: [] });
    const startless = await audit('--log -', {}, revoked);
    expect([startless.status, startless.stderr]).toEqual([
      1,
      expect.stringContaining('team1/reader may have run'),
    ]);
  });

  test('replays the decision behind an agent that ran then', async () => {
    const logs = '--log webhook.log old.log.gz new.log --at 2027-01-06 -o json';
    const [right, wrong] = await Promise.all([
      audit(`${logs} -p policies.yaml draft.yaml`),
      audit(`${logs} -p draft.yaml`),
    ]);
    expect([right.status, JSON.parse(right.stdout)]).toMatchObject([
      0,
      [{ name: 'reader', replay: 'Confirmed' }],
    ]);
    expect([wrong.status, JSON.parse(wrong.stdout)]).toMatchObject([1, [{ replay: 'PoliciesMissing' }]]);
  });
});

test.for([
  ['-f requests.yaml', 'cannot be verified without --keys'],
  ['-f policies.yaml --keys keys.json', 'found no DynamicAgentRequest'],
  ['-f requests.yaml --keys keys.json -p forged.yaml', 'forged.yaml: found no policy'],
  ['-f requests.yaml --at 2027-01-05', '--at needs --log'],
  ['--log webhook.log', "They are in the reconciler's log"],
  ['--log new.log powershell.log', 'powershell.log: is not UTF-8'],
  ['--log gone.log', 'gone.log: no such file'],
  ['--log new.log --host https://example.com/', 'without scheme or path'],
])('audit %s is an error, not an empty answer', async ([args = '', message = '']) => {
  expect(await audit(args)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
});

test('no cell of a CSV file is a formula, and no cell of a table steers the terminal', () => {
  const columns = { cell: (row: string[]) => row };
  const rows = [['=1+1'], [' @SUM(A1)'], ['a', '-2', '"+3'], ['a,"b"'], ['\t=1\n\x1b[2J'], ['a-b']];
  expect(csv(columns, rows).slice(1)).toEqual(
    ["'=1+1", " '@SUM(A1)", `"a; '-2; ""'+3"`, '"a,""b"""', '\\u0009=1\\u000a\\u001b[2J', 'a-b'].map(
      (line) => `${line}\r`,
    ),
  );
  expect(table(columns, rows)[5]).toBe('\\u0009=1\\u000a\\u001b[2J');
});
