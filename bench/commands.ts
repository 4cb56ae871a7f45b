// The commands that people and CI wait for, from start to exit.
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { REMIT } from '../test/support/cluster.ts';
import { ROOT, run } from '../test/support/run.ts';
import { type Measure, ratio } from './harness/measure.ts';
import { interleave, timed } from './harness/rounds.ts';

const suite = (cases: number) => `apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata: { name: bench }
spec:
  policies: ${JSON.stringify(['policies/baseline.yaml', 'policies/team1.yaml'].map((file) => join(ROOT, file)))}
  defaults:
    namespace: team1
    request:
      agent:
        image: { containerImage: 'ghcr.io/example/reviewer:2.0' }
  cases:
${Array.from({ length: cases }, (_, index) => testCase(index)).join('')}`;

const testCase = (index: number) => `    - name: case ${index}
      requester: { user: user-${index} }
      request:
        delegation:
          requestedCapabilities: [github.repo${index}.read, github.admin]
          requestedCredentials: [github-readonly-token]
      expect:
        admitted:
          capabilities: [github.repo${index}.read]
          credentials: [github-readonly-token]
        dropped: [{ item: github.admin, rule: no-admin }]
`;

const node = (args: string[], expected: RegExp) => () =>
  timed(async () => assert.match(await run(process.execPath, args, { cwd: ROOT }), expected));

export const measure: Measure = async function* (stage) {
  const folder = await stage.folder();
  async function test(cases: number) {
    const file = join(folder, `${cases}.test.yaml`);
    await writeFile(file, suite(cases));
    return node([REMIT, 'test', file], new RegExp(`\\b${cases} passed`));
  }

  const request = [
    '-p',
    'policies/baseline.yaml',
    'policies/team1.yaml',
    '-f',
    'examples/requests/narrowed.yaml',
    '--as',
    'alice',
  ];
  const { check, nothing } = await interleave(
    { rounds: 15 },
    { check: node([REMIT, 'check', ...request], /dropped/), nothing: node(['-e', '0'], /^$/) },
  );
  yield ratio('remit check on one request, to node -e 0', check.ms, nothing.ms, 'ms', { atMost: 5 });

  const { one, thousand } = await interleave(
    { rounds: 5 },
    { one: await test(1), thousand: await test(1000) },
  );
  yield ratio('remit test on 1,000 cases, to one', thousand.ms, one.ms, 'ms', { atMost: 5 });
};
