// How `remit audit` grows with the number of requests, from an export and from logs. Run `npm run bundle` first.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { ROOT } from '../test/support/run.ts';
import { logLine, stampingWorld, startRecord } from '../test/support/stamped.ts';
import { EVERYTHING, namespacePolicy, NOW, platformPolicy, specOf } from '../test/support/world.ts';

const SIZES = [1000, 10_000];

const policies = [platformPolicy({ allow: [EVERYTHING] }), namespacePolicy({ allow: [EVERYTHING] })];
const { signer, start, decision } = await stampingWorld(...policies);
const cwd = mkdtempSync(join(tmpdir(), 'remit-bench-'));
const write = (file: string, text: string) => writeFileSync(join(cwd, file), text);
const list = (items: object[]) => ({ apiVersion: 'v1', kind: 'List', items });

async function agent(index: number) {
  const name = `agent-${index}`;
  const spec = specOf({
    delegation: { requestedCapabilities: ['web.search'], requestedCredentials: [name] },
  });
  const { request, manifest } = await start(name, spec);
  const started = startRecord(
    { name, namespace: 'team1', uid: request.metadata.uid },
    { admitted: manifest.scope, secrets: [name] },
  );
  return {
    request,
    log: [decision(name, spec), started].map((each) => logLine(new Date(NOW).toISOString(), each)),
  };
}

/** Processor time, by the shell's account, since the time on the clock depends on what else the machine does. */
function seconds(args: string): number {
  const script = `TIMEFORMAT='%U %S'; time "$0" "$1" audit ${args} >/dev/null`;
  const { status, stderr } = spawnSync(
    'bash',
    ['-c', script, process.execPath, join(ROOT, 'dist/bin/remit.js')],
    { cwd, encoding: 'utf8' },
  );
  if (status !== 0) throw new Error(stderr);
  const [user = NaN, system = NaN] = stderr.trim().split(/\s/).slice(-2).map(Number);
  return Number((user + system).toFixed(1));
}

write('keys.json', JSON.stringify(signer.publicKeys));
write('policies.json', JSON.stringify(list(policies)));
const agents = await Promise.all(Array.from({ length: Math.max(...SIZES) }, (_, index) => agent(index)));
const rows = SIZES.map((size) => {
  const some = agents.slice(0, size);
  const exported = list([...policies, ...some.map(({ request }) => request)]);
  write('export.json', JSON.stringify(exported));
  write('export.yaml', stringify(exported, { aliasDuplicateObjects: false, lineWidth: 0 }));
  write('remit.log', some.flatMap(({ log }) => log).join('\n'));
  return {
    requests: size,
    'JSON export': seconds('-f export.json --keys keys.json'),
    preview: seconds('-f export.json --keys keys.json -p policies.json'),
    'YAML export': seconds('-f export.yaml --keys keys.json'),
    logs: seconds('--log remit.log'),
    replay: seconds('--log remit.log -p policies.json'),
  };
});
console.log('Seconds of processor time:');
console.table(rows);
rmSync(cwd, { recursive: true });
