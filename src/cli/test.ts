import type { Command } from 'commander';
import { Coverage } from '../analysis/coverage.ts';
import { policiesOf } from '../analysis/policy-set.ts';
import { runCase } from '../analysis/run-case.ts';
import { SUITE_KIND } from '../analysis/suite.ts';
import { printable } from '../api/text.ts';
import { junit, type SuiteResult } from './junit.ts';
import { wholeNumber } from './option-values.ts';
import { counted, outputOption, print, printJson, styled } from './output.ts';
import { addSuiteArguments, describeRule, readSuiteFiles, ruleLine } from './suite-files.ts';

interface Options {
  namespace: string;
  output: 'text' | 'json' | 'junit';
  minCoverage: number;
}

export function define(command: Command): void {
  addSuiteArguments(command)
    .option(
      '--min-coverage <percent>',
      'fail unless this share of the rules has an effect in some case',
      wholeNumber(0, 100),
      0,
    )
    .addOption(outputOption('text', 'json', 'junit'))
    .action(test);
}

async function test(paths: string[], { namespace, output, minCoverage }: Options): Promise<void> {
  const files = await readSuiteFiles(paths, namespace);
  const { set, suites } = files;
  if (suites.length === 0)
    throw new Error(`${paths.join(', ')}: found no ${SUITE_KIND}, so nothing was tested`);

  const coverage = new Coverage(policiesOf(set).map(({ policy }) => policy));
  const bench = { view: set.view, now: Date.now(), nevers: suites.map(({ nevers }) => nevers), coverage };
  const results = suites.map(({ name, document, cases }): SuiteResult => ({
    name,
    file: document.file,
    cases: cases.map((each) => {
      const differences = runCase(each, bench);
      const passed = differences.length === 0;
      return {
        name: each.name,
        passed,
        ...(!passed && { line: document.locate(each.path).line }),
        differences,
      };
    }),
  }));

  const cases = results.flatMap((suite) => suite.cases);
  const failed = cases.filter(({ passed }) => !passed).length;
  const uncovered = coverage.untouched().map((rule) => describeRule(rule, files));
  const covered = coverage.total - uncovered.length;
  const shortfall = covered * 100 < minCoverage * coverage.total;
  if (failed > 0 || shortfall) process.exitCode = 1;
  if (shortfall) console.error(`Rule coverage is below ${minCoverage}%.`);

  if (output === 'junit') print(junit(results));
  else if (output === 'json')
    printJson({
      passed: cases.length - failed,
      failed,
      suites: results,
      coverage: { rules: coverage.total, covered, uncovered },
    });
  else {
    print([
      ...results.flatMap(asText),
      '',
      ...(uncovered.length > 0
        ? ['Rules with no effect in any case:', ...uncovered.map((rule) => printable(ruleLine(rule))), '']
        : []),
      `${cases.length - failed} passed, ${failed} failed; ${covered} of ${coverage.total} rules covered`,
    ]);
  }
}

function asText({ file, cases }: SuiteResult): string[] {
  const failures = cases.filter(({ passed }) => !passed);
  if (failures.length === 0)
    return [`${styled('green', 'ok')}    ${printable(file)} (${counted(cases.length, 'case')})`];
  return failures.flatMap(({ name, line = 1, differences }) => [
    `${styled('red', 'FAIL')}  ${printable(`${file}:${line}: ${name}`)}`,
    ...differences.map((each) => `      ${styled(each.startsWith('+') ? 'green' : 'red', each)}`),
  ]);
}
