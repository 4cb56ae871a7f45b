import { once } from 'node:events';
import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { detailOf, type Detail } from '../analysis/detail.ts';
import { lineageOf } from '../analysis/lineage.ts';
import { describeDrop, type Revoked } from '../api/decision.ts';
import type { StoredRequest } from '../api/request.ts';
import { requests } from '../api/resources.ts';
import { printable } from '../api/text.ts';
import { assertAnswerable, giveVerdict, VerdictRefused, type Verdict } from '../dashboard/verdict.ts';
import { connect } from '../kube/client.ts';
import { addClusterOptions, type ClusterOptions } from './cluster-options.ts';
import { print, styled } from './output.ts';
import { addKeyOptions, loadVerifier, type KeyOptions } from './public-keys.ts';

interface Options extends ClusterOptions, KeyOptions {
  namespace?: string;
  reason?: string;
  yes?: boolean;
}

/** `remit approve` and `remit reject`. */
export function defineVerdict(command: Command, verdict: Verdict): void {
  command
    .argument('<name>', 'the request')
    .option('-n, --namespace <name>', "its namespace (default: the context's)")
    .option('--reason <text>', 'why, for the record')
    .option('-y, --yes', 'do not ask first');
  addClusterOptions(addKeyOptions(command)).action((name: string, options: Options) =>
    answer(name, verdict, options).catch((error: unknown) => {
      if (!(error instanceof VerdictRefused)) throw error;
      console.error(printable(error.message, { multiline: true }));
      process.exitCode = 1;
    }),
  );
}

async function answer(name: string, verdict: Verdict, options: Options): Promise<void> {
  const client = connect(options);
  const { namespace = client.namespace, reason, yes } = options;
  const request = await client.get<StoredRequest>(requests, { namespace, name });
  if (!request) throw new Error(`There is no request named ${name} in ${namespace}.`);
  const verifier = await loadVerifier(options, client);
  const shown = await detailOf(verifier, request);
  print(describe(shown));
  assertAnswerable(shown, verdict);
  if (
    !yes &&
    process.stdin.isTTY &&
    !(await confirmed(`${verdict === 'approve' ? 'Approve' : 'Reject'} ${name}?`))
  )
    throw new VerdictRefused('Nothing was recorded.');

  const { rules } = await giveVerdict(client, verifier, shown, verdict, reason);
  const unmet =
    verdict === 'approve' ? rules.filter(({ approvedBy, count }) => approvedBy.length < count) : [];
  print([
    `${namespace}/${name} ${verdict === 'approve' ? 'approved' : 'rejected'}`,
    ...unmet.map(({ rule, count, approvedBy }) =>
      printable(`It still needs ${count - approvedBy.length} more under ${rule}.`),
    ),
  ]);
}

async function confirmed(question: string): Promise<boolean> {
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject the question. A terminal that hangs up leaves it unanswered.
  const closed = once(terminal, 'close').then(() => '');
  const typed = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => ''), closed]);
  return /^y(es)?$/i.test(typed.trim());
}

function describe(detail: Detail): string[] {
  const { namespace, name, root, ancestors, workload, lines, rules, verdicts, findings, task } = detail;
  const held = lines.filter(({ outcome }) => outcome === 'admitted');
  const rows: string[][] = [
    ['Requester', root ?? 'unknown'],
    ...(ancestors.length > 0 ? [['Lineage', [...lineageOf(detail), name].join(' > ')]] : []),
    ...workload,
    ...[...new Set(held.map(({ kind }) => kind))].map((kind) => [
      'Grants',
      `${kind} ${held.flatMap((line) => (line.kind === kind ? line.item : [])).join(', ')}`,
    ]),
    ...lines.flatMap(({ cause, outcome, ...line }) =>
      cause
        ? [[outcome === 'revoked' ? 'Revoked' : 'Dropped', describeDrop({ ...line, ...cause } as Revoked)]]
        : [],
    ),
    // Each line is marked, so that an agent cannot write rows of its own.
    ...(task?.trimEnd().split('\n') ?? []).map((line) => ['Task', `| ${line}`]),
    ...rules.map(({ rule, count, approvedBy, approverGroups, deadline, message }) => [
      'Rule',
      `${rule}: ${approvedBy.length} of ${count}, from ${approverGroups.join(' or ') || 'any approver'}, by ${deadline.replace(/\.\d+/, '')}. ${message ?? ''}`.trim(),
    ]),
    ...verdicts.map(({ approver, verdict, reason }) => [
      verdict === 'approve' ? 'Approved by' : 'Rejected by',
      reason ? `${approver}: ${reason}` : approver,
    ]),
    ...findings.map(({ reason, message }) => [reason, message]),
  ];
  return [
    styled('bold', `${namespace}/${name}`),
    ...rows.map(([label = '', text = ''], index) => {
      const heading = label === rows[index - 1]?.[0] ? '' : label;
      return `  ${styled('dim', heading.padEnd(13))}${printable(text)}`;
    }),
  ];
}
