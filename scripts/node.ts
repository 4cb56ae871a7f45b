import { once } from 'node:events';
import { constants } from 'node:os';
import { Command } from 'commander';
import { prepareHost, UnfitHost } from '../test/support/node/host.ts';
import { enter, keep, keptNode, script, type StartedNode, startNode } from '../test/support/node/launch.ts';

// Runs things on the real test node: see docs/development.md.

const interrupted = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => {
    process.exitCode = 128 + constants.signals[signal];
    interrupted.abort();
  });
}

async function inside(dir: string, command: string[]): Promise<void> {
  interrupted.signal.throwIfAborted();
  const [status] = (await once(enter(dir, command), 'exit')) as [number | null];
  if (status !== 0) throw new Error(`Failed on the test node: ${command.join(' ')}`);
}

async function onNewNode(use: (node: StartedNode) => Promise<unknown>): Promise<void> {
  const programs = await prepareHost(console.log);
  interrupted.signal.throwIfAborted();
  const node = await startNode(programs);
  interrupted.signal.addEventListener('abort', node.stop);
  try {
    await node.ready;
    await use(node);
  } finally {
    node.stop();
    await node.gone;
  }
}

const program = new Command('npm run node --').enablePositionalOptions();

program
  .command('up')
  .description('Start a node with Remit on it, and keep it for this checkout until Ctrl-C.')
  .action(async () => {
    if (keptNode()) throw new Error('This checkout has a node up already.');
    await onNewNode(async (node) => {
      await keep(node);
      // The node stays after a failed install, so that the cause can be looked into.
      await inside(node.dir, script('deploy.ts')).catch((error: unknown) => console.error(String(error)));
      console.log(
        `The node is up, with its logs in ${node.dir}. Stop it with Ctrl-C or \`kill ${process.pid}\`.`,
      );
      await node.gone;
    });
  });

program
  .command('run <command...>')
  .description("Install the checkout's Remit on the kept node, or on a new one, and run a command there.")
  .option('--if-possible', 'outside CI, succeed on a machine that cannot run the node')
  .passThroughOptions()
  .action(async (command: string[], { ifPossible }: { ifPossible?: boolean }) => {
    const use = async (dir: string) => {
      await inside(dir, script('deploy.ts'));
      await inside(dir, command);
    };
    const kept = keptNode();
    await (kept ? use(kept) : onNewNode(({ dir }) => use(dir))).catch((error: unknown) => {
      if (!(error instanceof UnfitHost && ifPossible) || process.env.CI) throw error;
      console.log(`SKIPPED: the tests with real pods. ${error.message}`);
    });
  });

program
  .command('exec <command...>')
  .description('Run a command, such as kubectl, on the kept node as it is.')
  .passThroughOptions()
  .action(async (command: string[]) => {
    const kept = keptNode();
    if (!kept) throw new Error('No node is up. Start one with `npm run node -- up`.');
    await inside(kept, command);
  });

await program.parseAsync().catch((error: unknown) => {
  if (interrupted.signal.aborted) return;
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
});
