// How `remit audit` grows with the number of requests, from exports and from logs.
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { REMIT } from '../test/support/cluster.ts';
import { run } from '../test/support/run.ts';
import { logLine, stampingWorld, startRecord } from '../test/support/stamped.ts';
import { EVERYTHING, namespacePolicy, NOW, platformPolicy, specOf } from '../test/support/world.ts';
import { type Measure, ratio } from './harness/measure.ts';
import { interleave, range, timed } from './harness/rounds.ts';

const SOURCES = {
  'a JSON export': '-f export.json --keys keys.json',
  'a YAML export': '-f export.yaml --keys keys.json',
  'a preview': '-f export.json --keys keys.json -p policies.json',
  logs: '--log remit.log',
  'a replay': '--log remit.log -p policies.json',
};

const policies = [platformPolicy({ allow: [EVERYTHING] }), namespacePolicy({ allow: [EVERYTHING] })];
const { signer, start, decision } = await stampingWorld(...policies);
const list = (items: object[]) => ({ apiVersion: 'v1', kind: 'List', items });

function agent(index: number) {
  const name = `agent-${index}`;
  const spec = specOf({
    delegation: { requestedCapabilities: ['web.search'], requestedCredentials: [name] },
  });
  const { request, manifest } = start(name, spec);
  const started = startRecord(
    { name, namespace: 'team1', uid: request.metadata.uid },
    { admitted: manifest.scope, secrets: [name] },
  );
  return {
    request,
    log: [decision(name, spec), started].map((each) => logLine(new Date(NOW).toISOString(), each)),
  };
}

export const measure: Measure = async function* (stage) {
  async function auditsOf(count: number) {
    const cwd = await stage.folder();
    const agents = range(count).map(agent);
    const exported = list([...policies, ...agents.map(({ request }) => request)]);
    const files = {
      'keys.json': JSON.stringify(signer.publicKeys),
      'policies.json': JSON.stringify(list(policies)),
      'export.json': JSON.stringify(exported),
      'export.yaml': stringify(exported, { aliasDuplicateObjects: false, lineWidth: 0 }),
      'remit.log': agents.flatMap(({ log }) => log).join('\n'),
    };
    for (const [name, text] of Object.entries(files)) await writeFile(join(cwd, name), text);
    return (args: string) => () =>
      timed(async () => {
        const table = await run(process.execPath, [REMIT, 'audit', ...args.split(' ')], { cwd });
        assert.equal(table.match(/user:alice/g)?.length, count);
      });
  }

  const [small, large] = [await auditsOf(1000), await auditsOf(10_000)];
  for (const [source, args] of Object.entries(SOURCES)) {
    const { few, many } = await interleave({ rounds: 1, warmUp: 0 }, { few: small(args), many: large(args) });
    yield ratio(`10,000 requests from ${source}, to 1,000`, many.ms, few.ms, 'ms', { atMost: 10 });
  }
};
