import type { ItemExplanation, Verdict } from '../analysis/explain.ts';
import type { Change, Remedy } from '../analysis/remedy.ts';
import { printable } from '../api/text.ts';
import { styled } from './output.ts';

const COLOURS = { allowed: 'green', dropped: 'yellow', refused: 'red' } as const;

const row = (label: string, text: string) => `    ${styled('dim', label.padEnd(10))} ${printable(text)}`;

/** Explained items, as `explain` and `check --explain` print them. */
export function explanationLines(items: readonly ItemExplanation[], namespace: string): string[] {
  return items.flatMap(({ kind, item, outcome, verdicts, remedy }) => [
    `  ${styled('bold', `${kind} ${item}`)}: ${styled(COLOURS[outcome], outcome)}`,
    ...verdicts.map((verdict) => row(verdict.by, verdictText(verdict))),
    ...(remedy ? remedyLines(remedy, namespace) : []),
  ]);
}

function verdictText({ allows, policy, rule, message }: Verdict): string {
  const source = policy === null ? '' : `policy ${policy}, rule ${rule ?? ''}`;
  return allows ? `yes  ${source || message}` : `no   ${source && `${source}: `}${message}`;
}

function remedyLines({ changes, obstacle }: Remedy, namespace: string): string[] {
  if (obstacle !== undefined) return [row('to admit', obstacle)];
  return changes.flatMap((change, index) => [
    row(
      index === 0 ? 'to admit' : 'and',
      `in ${change.tier} policy ${change.policy}, ${change.description}:`,
    ),
    row('', command(change, namespace)),
  ]);
}

function command({ tier, policy, patch }: Change, namespace: string): string {
  const target =
    tier === 'platform' ? `platformagentpolicy ${policy}` : `agentpolicy ${policy} -n ${namespace}`;
  return `kubectl patch ${target} --type=json -p '${JSON.stringify(patch).replaceAll("'", String.raw`'\''`)}'`;
}
