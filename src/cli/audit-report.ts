import type { Holder } from '../analysis/audit/holder.ts';
import type { Replay } from '../analysis/audit/replay.ts';
import { printable } from '../api/text.ts';
import { print, printJson, styled } from './output.ts';
import { csv, table, type Columns } from './table.ts';

export type Format = 'table' | 'json' | 'csv';

const WHO: Columns<Holder> = {
  NAMESPACE: ({ namespace }) => namespace,
  NAME: ({ name }) => name,
  REQUESTER: ({ root }) => root,
};

const WHAT: Columns<Holder> = {
  CAPABILITIES: ({ holds }) => holds.capabilities,
  SECRETS: ({ secrets }) => secrets,
  HOSTS: ({ hosts }) => hosts,
  WORKSPACE: ({ holds }) => holds.workspace && `${holds.workspace}:${holds.workspaceAccess}`,
};

const toSeconds = (time: string | null) => time?.replace(/\.\d+Z$/, 'Z') ?? null;

export const NOW: Columns<Holder> = { ...WHO, PHASE: ({ phase }) => phase, ...WHAT };

export const THEN: Columns<Holder> = {
  ...WHO,
  FROM: ({ startedAt }) => toSeconds(startedAt),
  UNTIL: ({ endedAt }) => toSeconds(endedAt),
  ...WHAT,
};

const fields = <Key extends string>(...keys: Key[]): Columns<Record<Key, string | null | string[]>> =>
  Object.fromEntries(keys.map((key) => [key, (row) => row[key]]));

const SCOPE_CSV: Columns<Holder | Replay> = {
  ...Object.fromEntries(
    (
      ['capabilities', 'credentials', 'egress', 'skills', 'model', 'workspace', 'workspaceAccess'] as const
    ).map((kind) => [kind, ({ holds }) => holds[kind]]),
  ),
  ...fields('secrets', 'hosts'),
};

const HOLDER_CSV: Columns<Holder> = {
  ...fields('namespace', 'name', 'uid', 'requester', 'root', 'image', 'phase', 'startedAt', 'endedAt'),
  ...SCOPE_CSV,
  lost: ({ lost }) => lost.map(({ kind, item }) => `${kind} ${item}`),
  approvers: ({ approvers }) => approvers,
  findings: ({ findings }) => findings.map(({ reason, message }) => `${reason}: ${message}`),
};

const decisionOf = ({ allowed, dryRun }: Replay) =>
  `${allowed ? 'admitted' : 'refused'}${dryRun ? ' (dry run)' : ''}`;

const REPLAY_TABLE: Columns<Replay> = {
  TIME: ({ time }) => toSeconds(time),
  NAMESPACE: ({ namespace }) => namespace,
  NAME: ({ name }) => name,
  REQUESTER: ({ root, requester }) => root ?? requester,
  DECISION: decisionOf,
  REPLAY: ({ replay, message }) => (replay === 'Confirmed' ? replay : `${replay}: ${message}`),
};

const REPLAY_CSV: Columns<Replay> = {
  ...fields('time', 'namespace', 'name', 'requester', 'root'),
  decision: decisionOf,
  ...SCOPE_CSV,
  ...fields('replay', 'message'),
};

function printRows<Row>(
  format: Format,
  rows: readonly Row[],
  columns: Record<'table' | 'csv', Columns<Row>>,
): void {
  if (format === 'json') printJson(rows);
  else if (format === 'csv') print(csv(columns.csv, rows));
  else if (rows.length > 0) print(table(columns.table, rows));
}

export const printHolders = (format: Format, holders: readonly Holder[], columns: Columns<Holder>): void =>
  printRows(format, holders, { table: columns, csv: HOLDER_CSV });

export const printReplays = (format: Format, replays: readonly Replay[]): void =>
  printRows(format, replays, { table: REPLAY_TABLE, csv: REPLAY_CSV });

export function findingLines(holders: readonly Holder[]): string[] {
  return holders.flatMap(({ namespace, name, findings }) => [
    '',
    styled('bold', `${namespace}/${name}`),
    ...findings.map(
      ({ reason, message }) =>
        `  ${styled(reason.startsWith('Would') ? 'yellow' : 'red', reason)}: ${printable(message)}`,
    ),
  ]);
}

/** For people, so it stays out of the rows that a program reads. */
export const note = (text: string): void => void process.stderr.write(`${printable(text)}\n`);
