import type { Command } from 'commander';
import { stringify } from 'yaml';
import { fuzz } from '../analysis/fuzz/fuzz.ts';
import { printable } from '../api/text.ts';
import { wholeNumber } from './option-values.ts';
import { counted, outputOption, print, printJson, styled } from './output.ts';
import {
  addSuiteArguments,
  describeRule,
  readSuiteFiles,
  ruleLine,
  type SuiteOptions,
} from './suite-files.ts';

interface Options extends SuiteOptions {
  seed: number;
  runs: number;
}

export function define(command: Command): void {
  addSuiteArguments(command)
    .option('--seed <n>', 'the same seed and files give the same requests', wholeNumber(0, 2 ** 31 - 1), 1)
    .option('--runs <n>', 'how many scenarios to try', wholeNumber(1, 10_000_000), 3000)
    .addOption(outputOption('text', 'json'))
    .action(run);
}

async function run(paths: string[], { namespace, output, seed, runs }: Options): Promise<void> {
  const files = await readSuiteFiles(paths, namespace);
  const { set, suites } = files;
  const report = await fuzz(set, {
    nevers: suites.map(({ nevers }) => nevers),
    seeds: suites.flatMap(({ cases }) => cases.map(({ scenario }) => scenario)),
    seed,
    runs,
    now: Date.now(),
  });
  const { requests, admitted, depth, counterexamples } = report;
  const unreached = report.unreached.map((rule) => describeRule(rule, files));
  if (admitted === 0 && counterexamples.length === 0) {
    throw new Error(
      `none of ${requests} generated requests was admitted, so the run shows nothing; give the policies of both tiers, or a suite with a case that is admitted`,
    );
  }
  if (counterexamples.length > 0) process.exitCode = 1;

  if (output === 'json') {
    printJson({ seed, runs, ...report, unreached });
    return;
  }
  print([
    ...counterexamples.flatMap(({ message, scenario }) => [
      `${styled('red', 'FAIL')}  ${printable(message)}`,
      ...stringify(scenario, { version: '1.1', singleQuote: true })
        .split('\n')
        .map((line) => line && `      ${printable(line)}`),
    ]),
    ...(unreached.length > 0
      ? ['Rules that no request reached:', ...unreached.map((rule) => printable(ruleLine(rule))), '']
      : []),
    `${counted(counterexamples.length, 'counterexample')} in ${requests} requests (${admitted} admitted, to depth ${depth}); seed ${seed}`,
  ]);
}
