import { setTimeout } from 'node:timers/promises';
import type { Command } from 'commander';
import { lineageForest, scopeWords, type Branch } from '../analysis/lineage.ts';
import type { Summary } from '../analysis/summary.ts';
import { printable } from '../api/text.ts';
import { followRequests, type Feed } from '../dashboard/feed.ts';
import { connect } from '../kube/client.ts';
import {
  addClusterOptions,
  addNamespaceOptions,
  chosenNamespace,
  type ClusterOptions,
  type NamespaceOptions,
} from './cluster-options.ts';
import { outputOption, print, printJson, styled } from './output.ts';

interface Options extends ClusterOptions, NamespaceOptions {
  watch?: boolean;
  output: 'text' | 'json';
}

const REDRAW_MS = 200;

export function define(command: Command): void {
  addClusterOptions(addNamespaceOptions(command))
    .argument('[name]', 'only this request, with its ancestors and descendants')
    .option('-w, --watch', 'draw it again whenever it changes')
    .addOption(outputOption('text', 'json'))
    .action(tree);
}

async function tree(name: string | undefined, options: Options): Promise<void> {
  const client = connect(options);
  const namespace = chosenNamespace(options, client);
  const stop = new AbortController();
  const feed = await followRequests(client, namespace, stop.signal);
  const forest = () =>
    lineageForest(
      familyOf(
        name,
        [...feed.entries.values()].map(({ summary }) => summary),
      ),
    );
  const nothing = `No request${name === undefined ? 's' : ` named ${name}`} in ${namespace ?? 'any namespace'}.`;
  const lines = (roots: Branch[]) => roots.flatMap((root) => draw(root, namespace === undefined));

  if (options.watch) {
    const isText = options.output === 'text';
    return redraw(feed, isText, () => {
      const roots = forest();
      if (!isText) return [printable(JSON.stringify(roots))];
      return roots.length > 0 ? lines(roots) : [printable(nothing)];
    });
  }
  stop.abort();
  const roots = forest();
  if (roots.length === 0 && name !== undefined) throw new Error(nothing);
  if (options.output === 'json') printJson(roots);
  else if (roots.length > 0) print(lines(roots));
  else console.error(printable(nothing));
}

function familyOf(name: string | undefined, all: Summary[]): Summary[] {
  if (name === undefined) return all;
  const line = ({ uid, ancestors }: Summary) => [uid, ...ancestors.map(({ request }) => request?.uid)];
  const named = all.filter((each) => each.name === name);
  const above = new Set(named.flatMap(line));
  return all.filter((each) => above.has(each.uid) || named.some(({ uid }) => line(each).includes(uid)));
}

function draw(branch: Branch, qualified: boolean, own = '', below = ''): string[] {
  return [
    `${styled('dim', own)}${describe(branch, qualified)}`,
    ...branch.children.flatMap((child, index, { length }) =>
      index === length - 1
        ? draw(child, qualified, `${below}└─ `, `${below}   `)
        : draw(child, qualified, `${below}├─ `, `${below}│  `),
    ),
  ];
}

function describe({ kind, label, request }: Branch, qualified: boolean): string {
  if (!request) return kind === 'gone' ? styled('dim', `${label}  deleted`) : styled('bold', label);
  const { namespace, phase, reason, awaitsApproval, scope, dropped, revoked } = request;
  const colour = phase === 'Failed' ? 'red' : phase === 'Running' ? 'green' : 'cyan';
  const items = (losses: typeof revoked) => losses.map(({ item }) => item).join(', ');
  return [
    printable(qualified ? `${namespace}/${label}` : label),
    awaitsApproval
      ? styled('yellow', 'Needs approval')
      : styled(colour, phase === 'Failed' ? `Failed (${reason ?? ''})` : phase),
    printable(scopeWords(scope).join(' ')),
    dropped.length > 0 && styled('dim', `dropped: ${items(dropped)}`),
    revoked.length > 0 && styled('red', `revoked: ${items(revoked)}`),
  ]
    .filter(Boolean)
    .join('  ');
}

/** On a terminal, text is drawn in place and cut to the window. Elsewhere each picture follows the last. */
async function redraw(feed: Feed, isText: boolean, picture: () => string[]): Promise<never> {
  const { stdout } = process;
  let stale = true;
  let drawn: string | undefined;
  let told: string | null = null;
  feed.listeners.add(() => (stale = true));
  stdout.on('resize', () => (stale = true));

  function draw(): void {
    const problem = feed.problem();
    const inPlace = stdout.isTTY && isText;
    if (problem !== told && problem !== null && !inPlace)
      console.error(`warning: out of date: ${printable(problem)}`);
    if (!stale && problem === told) return;
    [stale, told] = [false, problem];

    const heading = problem === null ? [] : [styled('red', `Out of date: ${problem}`)];
    const text = inPlace
      ? screenful([...heading, ...picture()], stdout.rows)
      : `${picture().join('\n')}\n${isText ? '\n' : ''}`;
    if (text !== drawn) stdout.write((drawn = text));
  }

  for (;;) {
    draw();
    await setTimeout(REDRAW_MS);
  }
}

function screenful(lines: string[], rows: number): string {
  const shown =
    rows > 2 && lines.length >= rows
      ? [...lines.slice(0, rows - 2), `… and ${lines.length - rows + 2} more`]
      : lines;
  // Home and clear, then the lines with wrapping turned off.
  return `\x1b[H\x1b[J\x1b[?7l${shown.join('\n')}\n\x1b[?7h`;
}
