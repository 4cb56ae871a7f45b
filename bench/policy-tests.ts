import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

// Times `remit test` on one case and on 1,000 different ones. Run `npm run bundle` first.

const ROUNDS = 7;
const TARGET = 5;

const suite = (cases: number) => `apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata: { name: bench }
spec:
  policies: ${JSON.stringify(['policies/baseline.yaml', 'policies/team1.yaml'].map((file) => resolve(file)))}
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

function milliseconds(file: string): number {
  const start = performance.now();
  execFileSync(process.execPath, ['dist/bin/remit.js', 'test', file]);
  return performance.now() - start;
}

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

const folder = mkdtempSync(join(tmpdir(), 'remit-bench-'));
const files = [1, 1000].map((cases) => {
  const file = join(folder, `${cases}.test.yaml`);
  writeFileSync(file, suite(cases));
  return file;
});
const rounds = Array.from({ length: ROUNDS }, () => files.map(milliseconds));
rmSync(folder, { recursive: true });

const [one = NaN, thousand = NaN] = files.map((_, index) =>
  median(rounds.map((round) => round[index] ?? NaN)),
);
console.log(`1 case: ${one.toFixed(0)} ms; 1,000 cases: ${thousand.toFixed(0)} ms`);
console.log(`ratio: ${(thousand / one).toFixed(1)} (target: at most ${TARGET})`);
if (thousand / one > TARGET) process.exitCode = 1;
