import { once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { collectDefaultMetrics, Registry } from '@prometheus-io/client';
import type { AuditRecord } from '../api/log.ts';
import { healthServer } from './health.ts';
import { createLogger, type Logger, type LogLevel } from './logger.ts';

/** With the drain, this stays inside a pod's 30 s of grace. */
const CLOSE_TIMEOUT_MS = 20_000;

/** What every server is given. */
export interface Runtime {
  log: Logger;
  /** Writes a line of the audit trail, whatever the log's level. */
  audit: (record: AuditRecord) => void;
  metrics: Registry;
  /** The address to listen on. */
  host: string;
  /** Aborts when shutdown begins. The process is then unready, but goes on serving for a while. */
  draining: AbortSignal;
  /** Aborts when everything has closed. Caches and reloading run on it, so that they outlast the last request. */
  signal: AbortSignal;
  /** The process is ready once it has started, while every such check passes. */
  readyWhen: (name: string, check: () => boolean) => void;
  /** Called after the drain. The process exits when all of these have resolved. */
  onShutdown: (close: () => unknown) => void;
}

export interface RuntimeOptions {
  host: string;
  healthPort: number;
  logLevel: LogLevel;
  drainSeconds: number;
}

/** Runs a server process: `start` sets it going and resolves, and SIGTERM or SIGINT ends it. */
export async function run(
  component: string,
  { host, healthPort, logLevel, drainSeconds }: RuntimeOptions,
  start: (runtime: Runtime) => Promise<void>,
): Promise<void> {
  const log = createLogger(component, logLevel);
  const trail = log.child({}, { level: 'info' });
  const metrics = new Registry();
  const draining = new AbortController();
  const stopped = new AbortController();
  const closers: (() => unknown)[] = [];
  let started = false;
  const checks: [name: string, check: () => boolean][] = [
    ['starting', () => started],
    ['shutting down', () => !draining.signal.aborted],
  ];

  async function shutDown(): Promise<void> {
    if (draining.signal.aborted) process.exit(1);
    log.info('shutting down');
    draining.abort();
    // Endpoints are updated some time after the signal, and callers keep arriving until then.
    if (started) await sleep(drainSeconds * 1000);
    const closed = Promise.all(closers.map(async (close) => await close())).then(() => 0);
    const late = sleep(CLOSE_TIMEOUT_MS).then(() => Promise.reject(new Error('Work was still in progress.')));
    const status = await Promise.race([closed, late]).catch((err: unknown) => {
      log.error({ err }, 'shutdown was not clean');
      return 1;
    });
    stopped.abort();
    log.info('stopped');
    process.exit(status);
  }

  for (const name of ['SIGTERM', 'SIGINT']) process.on(name, () => void shutDown());
  process.on('uncaughtException', (err) => {
    log.fatal({ err }, 'crashed');
    process.exit(1);
  });
  // Every call in flight listens to these.
  setMaxListeners(0, draining.signal, stopped.signal);
  collectDefaultMetrics({ register: metrics, eventLoopMonitoringPrecision: 100 });

  const obstacles = () => checks.filter(([, passes]) => !passes()).map(([name]) => name);
  await once(healthServer(metrics, obstacles).listen(healthPort, host), 'listening');
  await start({
    log,
    audit: (record) => trail.info(record),
    metrics,
    host,
    draining: draining.signal,
    signal: stopped.signal,
    readyWhen: (name, check) => void checks.push([name, check]),
    onShutdown: (close) => void closers.push(close),
  });
  started = true;
  log.info('started');
}
