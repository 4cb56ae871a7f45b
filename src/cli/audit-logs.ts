import { History } from '../analysis/audit/history.ts';
import { matching, type Filterable } from '../analysis/audit/holder.ts';
import { ALWAYS, timeText, type Period } from '../analysis/audit/period.ts';
import { decisionsOf, replayer, type Replay } from '../analysis/audit/replay.ts';
import { byName } from '../api/lists.ts';
import { isPolicy } from '../api/resources.ts';
import { compilePolicy, type Policy } from '../policy/compile.ts';
import { note, printHolders, printReplays, THEN } from './audit-report.ts';
import type { AuditOptions } from './audit.ts';
import { describeProblems, readDocuments } from './documents.ts';
import { readLogs } from './log-files.ts';
import { objectOf, resourceOf } from './objects.ts';
import { counted } from './output.ts';
import type { Progress } from './progress.ts';

const WARNINGS_SHOWN = 10;

/** Says who held what, or replays decisions. Resolves to whether the answer is complete and all is well. */
export async function auditLogs(
  files: string[],
  options: AuditOptions,
  progress: Progress,
): Promise<boolean> {
  const { at = ALWAYS, namespace, output } = options;
  const matches = matching(options);
  const isWanted = (row: Filterable) => matches(row) && (namespace ?? row.namespace) === row.namespace;
  const replay = options.policies && replayer(await readVersions(options.policies));

  const history = new History();
  const replays: Replay[] = [];
  const damaged = await readLogs(files, progress, (record) => {
    history.add(record);
    // A decision that comes after the period is neither in it nor behind an agent that ran in it.
    if (replay && record.event === 'admission' && record.time <= at.to) replays.push(replay(record));
  });
  progress.clear();
  const holders = history.holders(at).filter(isWanted);
  const warnings = damaged.map((message) => `${message}, so the answer may be incomplete`);

  if (replay) {
    const decisions = decisionsOf(replays, holders, at).filter(isWanted);
    printReplays(output, decisions);
    const confirmed = decisions.filter((each) => each.replay === 'Confirmed');
    const tried = decisions.filter((each) => each.replay !== 'Skipped');
    if (tried.length === 0) warnings.push("no decision was found to replay; they are in the webhook's log");
    warn(warnings);
    note(`${confirmed.length} of ${counted(tried.length, 'decision')} confirmed${during(at)}.`);
    return warnings.length === 0 && confirmed.length === tried.length;
  }

  const { from, to } = history.covered;
  if (from > to && damaged.length === 0)
    throw new Error(
      `${files.join(', ')}: found no start or end of an agent. They are in the reconciler's log.`,
    );
  printHolders(
    output,
    holders.sort((a, b) => byName({ name: a.startedAt ?? '' }, { name: b.startedAt ?? '' })),
    THEN,
  );
  for (const each of history.startless(at).filter((each) => (namespace ?? each.namespace) === each.namespace))
    warnings.push(
      `${each.namespace}/${each.name} may have run then, but its start is not in these logs; add older ones`,
    );
  if (at !== ALWAYS && at.from < from)
    warnings.push('the logs begin after the start of that time; add older ones');
  warn(warnings);
  note(
    `${counted(holders.length, 'agent')}${during(at)}.${from > to ? '' : ` The reconciler's records run from ${timeText(from)} to ${timeText(to)}.`}`,
  );
  return warnings.length === 0;
}

const during = (at: Period) => (at === ALWAYS ? '' : ` between ${timeText(at.from)} and ${timeText(at.to)}`);

function warn(warnings: string[]): void {
  for (const warning of warnings.slice(0, WARNINGS_SHOWN)) note(`warning: ${warning}`);
  if (warnings.length > WARNINGS_SHOWN) note(`warning: and ${warnings.length - WARNINGS_SHOWN} more`);
}

/** Unlike the files of a cluster, these may hold several versions of one policy. */
async function readVersions(paths: string[]): Promise<Policy[]> {
  const policies = (await readDocuments(paths)).flatMap((document) => {
    const resource = resourceOf(document);
    if (!resource || !isPolicy(resource)) return [];
    const policy = compilePolicy(objectOf(document, resource, 'default'));
    if (policy.problems.length > 0) throw new Error(describeProblems(document, policy.problems));
    return policy;
  });
  if (policies.length === 0) throw new Error(`${paths.join(', ')}: found no policy`);
  return policies;
}
