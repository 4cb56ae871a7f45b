import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from './until.ts';

export interface DaemonSpec {
  /** It writes `NAME.pid` and `NAME.log` in `dir`. */
  name: string;
  dir: string;
  command: string[];
  isReady: () => Promise<boolean>;
}

/** A background process that can be stopped and started again, and never outlives this one. */
export interface Daemon {
  readonly name: string;
  /** Resolves when it is ready, unless `wait` is false. */
  start: (options?: { wait?: boolean }) => Promise<void>;
  ready: () => Promise<void>;
  /** SIGTERM. Resolves when it has exited, to its exit status. */
  stop: () => Promise<number | null>;
  /** SIGKILL. */
  kill: () => Promise<void>;
  /** SIGKILL, then `start`. */
  restart: () => Promise<void>;
  /** Its output so far, over all starts. */
  log: () => string;
}

/** Makes daemons that are all killed together. */
export interface Daemons {
  add: (spec: DaemonSpec) => Daemon;
  /** After this, none of them starts again. */
  killAll: () => Promise<void>;
}

/** `onExit` hears of each daemon that ends without being asked to. */
export function daemons(onExit?: (message: string) => void): Daemons {
  const all: Daemon[] = [];
  const closed = new AbortController();
  return {
    add(spec) {
      const added = daemon(spec, closed.signal, onExit);
      all.push(added);
      return added;
    },
    async killAll() {
      closed.abort(new Error('The cluster was stopped.'));
      await Promise.all(all.map(({ kill }) => kill()));
    },
  };
}

/** `{port: 1}` becomes `--port=1`. */
export const flags = (values: Record<string, string | number | boolean>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${String(value)}`);

function daemon(spec: DaemonSpec, closed: AbortSignal, onExit?: (message: string) => void): Daemon {
  const { name, dir, isReady } = spec;
  const [program = '', ...args] = spec.command;
  const logFile = join(dir, `${name}.log`);
  const pidFile = join(dir, `${name}.pid`);
  const log = () => readFileSync(logFile, 'utf8');
  let running: { child: ChildProcess; exited: Promise<number | null>; expected: boolean } | undefined;
  let gone = new AbortController();
  writeFileSync(logFile, '');

  async function ready(): Promise<void> {
    await until(`${name} to be ready (see ${logFile})`, isReady, gone.signal);
  }

  async function start({ wait = true } = {}): Promise<void> {
    closed.throwIfAborted();
    if (running) throw new Error(`${name} is already running.`);
    const output = openSync(logFile, 'a');
    // Detached, so that Ctrl-C reaches only this process.
    const child = spawn(program, args, { stdio: ['ignore', output, output], detached: true });
    closeSync(output);
    gone = new AbortController();
    const exited = new Promise<number | null>((resolve) => {
      const finish = (status: number | null, how: string) => {
        if (running?.expected === false) onExit?.(`${name} ended (${how}). Its log is ${logFile}.`);
        running = undefined;
        rmSync(pidFile, { force: true });
        gone.abort(
          new Error(`${name} ended (${how}) before it was ready. From ${logFile}:\n${log().slice(-2000)}`),
        );
        resolve(status);
      };
      child.once('exit', (status, signal) => finish(status, signal ?? `status ${String(status)}`));
      child.once('error', (error) => finish(null, error.message));
    });
    running = { child, exited, expected: false };
    if (child.pid) {
      writeFileSync(pidFile, `${child.pid}\n`);
      killIfOrphaned(child);
    }
    if (wait) await ready();
  }

  async function end(signal: NodeJS.Signals): Promise<number | null> {
    if (!running) return null;
    running.expected = true;
    running.child.kill(signal);
    return running.exited;
  }

  async function kill(): Promise<void> {
    await end('SIGKILL');
  }

  return {
    name,
    start,
    ready,
    log,
    kill,
    stop: () => end('SIGTERM'),
    restart: () => kill().then(() => start()),
  };
}

/** However this process ends, even by SIGKILL, the shell's input closes without a line. */
function killIfOrphaned(child: ChildProcess): void {
  const guard = spawn('/bin/sh', ['-c', 'read -r _ || kill -9 "$0"', String(child.pid)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  guard.stdin.on('error', () => undefined);
  child.once('exit', () => guard.stdin.end('\n'));
}
