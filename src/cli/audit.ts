import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Filters } from '../analysis/audit/holder.ts';
import { parsePeriod, type Period } from '../analysis/audit/period.ts';
import { messageOf } from '../api/text.ts';
import { parseHostPattern } from '../scope/hosts.ts';
import { auditLogs } from './audit-logs.ts';
import type { Format } from './audit-report.ts';
import { auditRequests } from './audit-requests.ts';
import {
  addClusterOptions,
  addNamespaceOptions,
  type ClusterOptions,
  type NamespaceOptions,
} from './cluster-options.ts';
import { collect } from './option-values.ts';
import { outputOption } from './output.ts';
import { progressLine } from './progress.ts';
import { addKeyOptions, type KeyOptions } from './public-keys.ts';

export interface AuditOptions extends ClusterOptions, NamespaceOptions, KeyOptions, Filters {
  filename?: string[];
  policies?: string[];
  log?: string[];
  at?: Period;
  active?: boolean;
  output: Format;
}

export function define(command: Command): void {
  addNamespaceOptions(command)
    .option('-f, --filename <path...>', 'exported requests, policies and Namespaces, instead of a cluster')
    .addOption(
      new Option('--log <file...>', "the servers' logs, instead of a cluster").conflicts([
        'filename',
        'keys',
        'active',
      ]),
    )
    .option('--at <time>', 'with --log: a time, a day in UTC, or FROM/TO (default: the whole log)', period)
    .option(
      '-p, --policies <path...>',
      'show what agents would lose under these policies; with --log, replay the decisions under them',
    )
    .option('--name <pattern>', 'only requests of this name; every filter is repeatable', collect)
    .option(
      '--requester <pattern>',
      'only what this user, workflow or agent made, and its descendants',
      collect,
    )
    .option('--capability <pattern>', 'only agents with this capability', collect)
    .option('--credential <pattern>', 'only agents that are given this Secret', collect)
    .option('--host <pattern>', 'only agents that can reach this host', host)
    .option('--active', 'leave out requests that have ended')
    .addOption(outputOption('table', 'json', 'csv'));
  addClusterOptions(addKeyOptions(command)).action(audit);
}

async function audit(options: AuditOptions): Promise<void> {
  const { log, at, filename = [], policies = [], keys } = options;
  if (at && !log) throw new Error('--at needs --log: a cluster knows only the present.');
  if ([log, filename, policies, keys].flat().filter((path) => path === '-').length > 1)
    throw new Error('Only one option can read standard input.');

  const progress = progressLine();
  const done = log ? auditLogs(log, options, progress) : auditRequests(options, progress);
  if (!(await done.finally(progress.clear))) process.exitCode = 1;
}

function period(text: string): Period {
  try {
    return parsePeriod(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

function host(text: string, earlier?: string[]): string[] {
  if (parseHostPattern(text)) return collect(text, earlier);
  throw new InvalidArgumentError(
    'Expected a host[:port], "*.domain", an IP address or a CIDR, without scheme or path.',
  );
}
