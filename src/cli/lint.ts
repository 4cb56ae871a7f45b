import type { Command } from 'commander';
import { IGNORE, lint } from '../analysis/lint/lint.ts';
import { spawnTrees, type SpawnTree } from '../analysis/lint/spawn-trees.ts';
import { policiesOf, type Placed } from '../analysis/policy-set.ts';
import { fieldName, valueAt } from '../api/parse.ts';
import { printable } from '../api/text.ts';
import { counted, outputOption, print, printJson, styled } from './output.ts';
import { addSuiteArguments, readSuiteFiles, type SuiteOptions } from './suite-files.ts';

export function define(command: Command): void {
  addSuiteArguments(command).addOption(outputOption('text', 'json')).action(run);
}

async function run(paths: string[], { namespace, output }: SuiteOptions): Promise<void> {
  const { set, sourceOf } = await readSuiteFiles(paths, namespace);
  const now = Date.now();
  const ignored = ({ policy }: Placed) =>
    (valueAt(sourceOf(policy).document.value, ['metadata', 'annotations', IGNORE]) as string | undefined) ??
    '';
  const findings = lint(set, ignored, now)
    .map(({ policy, namespace = null, check, rule = null, path, message }) => {
      const { file, line, column } = sourceOf(policy).document.locate(path);
      return {
        file,
        line,
        column,
        check,
        tier: policy.tier,
        namespace,
        policy: policy.name,
        rule,
        field: fieldName(path),
        message,
      };
    })
    .sort((a, b) => a.file.localeCompare(b.file, 'en') || a.line - b.line || a.column - b.column);
  const trees = spawnTrees(set, now);
  if (findings.length > 0) process.exitCode = 1;

  if (output === 'json') {
    printJson({ findings, spawnTrees: trees });
    return;
  }

  print([
    ...findings.map(
      ({ file, line, column, check, rule, policy, message }) =>
        `${printable(`${file}:${line}:${column}`)}: ${styled('yellow', `${check}/${rule ?? policy}`)}: ${printable(message)}`,
    ),
    ...(findings.length > 0 ? [''] : []),
    ...(trees.length > 0 ? ['Largest possible spawn trees:', ...trees.map(treeLine), ''] : []),
    `${counted(findings.length, 'finding')} in ${counted(policiesOf(set).length, 'policy', 'policies')}`,
  ]);
}

const treeLine = ({ namespace, parent, depth, perSession, atOnce }: SpawnTree) =>
  printable(
    `  ${namespace ?? '(other namespaces)'}/${parent}: depth ${depth}, ${perSession} per session, ${atOnce} running at once`,
  );
