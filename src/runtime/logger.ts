import { destination, type Logger, pino, stdTimeFunctions } from 'pino';

export type { Logger };

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** JSON lines on stdout. */
export function createLogger(component: string, level: LogLevel): Logger {
  // A system call per line would cost more than a decision. Pino flushes what is left at exit, and
  // drops lines past `maxLength`, so that a stuck reader cannot fill the memory.
  const stdout = { fd: 1, sync: false, minLength: 8192, maxLength: 32 * 2 ** 20, periodicFlush: 100 };
  return pino(
    {
      level,
      base: { component },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination(stdout),
  );
}
