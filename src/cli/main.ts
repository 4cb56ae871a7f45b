#!/usr/bin/env node
import { enableCompileCache } from 'node:module';
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf, printable } from '../api/text.ts';
import { cacheFolder } from '../dev/cache-folder.ts';

interface CommandModule {
  /** Adds the command's arguments, options and action. */
  define: (command: Command) => void;
}

/** Loaded on demand, so that `remit check` does not pay for the servers' libraries. */
const commands: Record<string, [summary: string, load: () => Promise<CommandModule>]> = {
  check: ['Decide on requests offline, as admission would', () => import('./check.ts')],
  audit: [
    'Show who holds what, verify every stamp, and preview or replay policy',
    () => import('./audit.ts'),
  ],
  tree: ['Show which agent made which', () => import('./tree.ts')],
  dashboard: ['Serve a local page with lineage, approvals and a playground', () => import('./dashboard.ts')],
  approve: ['Approve a request that is waiting', () => import('./approve.ts')],
  reject: ['Reject a request that is waiting', () => import('./reject.ts')],
  test: ['Run the test suites of policies', () => import('./test.ts')],
  lint: ['Find rules that are useless or too wide', () => import('./lint.ts')],
  fuzz: ['Generate requests that try to break policies', () => import('./fuzz.ts')],
  explain: ['Show why a request holds each item, or does not', () => import('./explain.ts')],
  webhook: ['Serve the admission webhooks', () => import('./webhook.ts')],
  gateway: ['Serve the subagent tools, capability tokens and the egress proxy', () => import('./gateway.ts')],
  certs: ["Create, renew and rotate an installation's certificates and keys", () => import('./certs.ts')],
  dev: ['Run a local Kubernetes control plane with Remit in it', () => import('./dev.ts')],
  reconciler: ['Run admitted agents, invoke them and clean up after them', () => import('./reconciler.ts')],
};

const program = new Command('remit')
  .description('Admit and run dynamically created AI agents on Kubernetes.')
  .version(manifest.version)
  .showHelpAfterError('Add --help to see the usage.')
  .exitOverride();

const words = process.argv.slice(2);
const wanted = words[0] === 'help' ? words[1] : words[0];

// These are run again and again. Node's default folder for the cache is one that other users can write to.
// Without HOME, asking for the home folder can throw.
if (process.env.HOME && ['check', 'test', 'lint', 'explain'].includes(wanted ?? ''))
  enableCompileCache(cacheFolder('code'));

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

try {
  for (const [name, [summary, load]] of Object.entries(commands)) {
    const command = program.command(name).description(summary);
    if (name === wanted) (await load()).define(command);
  }
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : 2);
  process.stderr.write(`error: ${printable(messageOf(error), { multiline: true })}\n`, () => process.exit(2));
}
