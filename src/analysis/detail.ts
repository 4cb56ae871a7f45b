import type { ApprovalRequirement, Dropped, Kind } from '../api/decision.ts';
import { reachableSecrets, type Manifest } from '../api/manifest.ts';
import { valueAt } from '../api/parse.ts';
import type { StoredRequest } from '../api/request.ts';
import { shorten } from '../api/text.ts';
import { mayApprove } from '../policy/approvals.ts';
import { ALL_KINDS, itemsOf, scopeItems } from '../scope/kinds.ts';
import type { Approval } from '../signing/approval.ts';
import type { Verifier } from '../signing/keys.ts';
import { examine } from './audit/evidence.ts';
import type { Finding } from './audit/holder.ts';
import { recorded } from './recorded.ts';
import { summarize, type Summary } from './summary.ts';

/** One thing that was asked for, and what became of it. */
export interface Line {
  kind: string;
  item: string;
  outcome: 'admitted' | 'dropped' | 'revoked';
  cause?: Pick<Dropped, 'by' | 'policy' | 'rule' | 'message'>;
}

/** All that an approver should see before answering. */
export interface Detail extends Summary {
  message: string | null;
  /** What runs, as pairs of a heading and a value. */
  workload: [string, string][];
  lines: Line[];
  rules: (ApprovalRequirement & { approvedBy: string[]; deadline: string })[];
  verdicts: Pick<Approval, 'approver' | 'verdict' | 'reason'>[];
  /** What is wrong with its stamp or status. */
  findings: Finding[];
  /** These two are written by agents. */
  task: string | null;
  result: string | null;
}

const TEXT_SHOWN = 4000;

const excerpt = (text: unknown) =>
  typeof text !== 'string'
    ? null
    : shorten(text, TEXT_SHOWN) + (text.length > TEXT_SHOWN ? ` (${text.length} characters in all)` : '');

export async function detailOf(verifier: Verifier, request: StoredRequest): Promise<Detail> {
  const record = recorded(request);
  const { admitted, revoked = [], message, result } = record.status;
  const { verdicts, findings } = await examine(verifier, request, record);
  const approvals = verdicts.filter(({ verdict }) => verdict === 'approve');
  const held = admitted ? itemsOf(admitted.manifest) : scopeItems(record.scope);
  return {
    ...summarize(request),
    message: message ?? null,
    workload: admitted ? workloadOf(admitted.manifest) : [],
    lines: linesOf(held, record.dropped, revoked),
    rules: (admitted?.approvals ?? []).map((rule) => ({
      ...rule,
      approvedBy: [
        ...new Set(
          approvals.filter(({ groups }) => mayApprove(rule, groups)).map(({ approver }) => approver),
        ),
      ],
      deadline: new Date(Date.parse(admitted?.at ?? '') + rule.deadlineSeconds * 1000).toISOString(),
    })),
    verdicts: verdicts.map(({ approver, verdict, reason }) => ({ approver, verdict, reason })),
    findings,
    task: excerpt(taskText(request)),
    result: excerpt(result?.content ?? result?.summary),
  };
}

function taskText(request: StoredRequest): unknown {
  const prompt = valueAt(request, ['spec', 'task', 'prompt']);
  const context = valueAt(request, ['spec', 'task', 'context', 'inline']);
  return typeof prompt === 'string' && context ? `${prompt.trimEnd()}\n${JSON.stringify(context)}` : prompt;
}

export function workloadOf(manifest: Manifest): Detail['workload'] {
  const { image, workloadType, mode, protocol, command = [], args = [], execCommand, env, limits } = manifest;
  const quoted = (word: string) => (/^[\w./=-]+$/.test(word) ? word : JSON.stringify(word));
  const words = (list: string[] = []) => excerpt(list.map(quoted).join(' '));
  const rows: [string, string | null | undefined][] = [
    ['Image', image],
    ['Runs as', `${mode} ${workloadType} over ${protocol}, cpu ${limits.cpu}, memory ${limits.memory}`],
    ['Command', words([...command, ...args])],
    ['Exec command', words(execCommand)],
    ['Variables', words(env.map(({ name, value }) => (value === undefined ? name : `${name}=${value}`)))],
    ['Account', manifest.sharedServiceAccount],
    ['Secrets', reachableSecrets(manifest).join(', ')],
  ];
  return rows.filter((row): row is [string, string] => Boolean(row[1]));
}

/** Requested against admitted. The image is left to `workloadOf`, unless it is revoked. */
export function linesOf(
  held: Partial<Record<Kind, readonly string[]>>,
  dropped: readonly Dropped[],
  revoked: readonly (Omit<Dropped, 'kind'> & { kind: string })[] = [],
): Line[] {
  const lost = (outcome: Line['outcome'], entries: typeof revoked) =>
    entries.map(({ kind, item, ...cause }): Line => ({ kind, item, outcome, cause }));
  const kept = ALL_KINDS.filter((kind) => kind !== 'images').flatMap((kind) =>
    (held[kind] ?? [])
      .filter((item) => !revoked.some((each) => each.kind === kind && each.item === item))
      // Write access is held as both levels.
      .slice(kind === 'workspaceAccess' ? -1 : 0)
      .map((item): Line => ({ kind, item, outcome: 'admitted' })),
  );
  return [...kept, ...lost('revoked', revoked), ...lost('dropped', dropped)];
}
