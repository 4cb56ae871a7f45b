import PQueue from 'p-queue';

const BACKOFF_MS = { first: 50, last: 15_000 };
/** Timers hold 32 bits, and stand still while a machine sleeps. */
const LONGEST_WAIT_MS = 3_600_000;
/** One namespace whose calls hang cannot take every worker. */
const WORKERS = { all: 64, perNamespace: 16 };

export interface WorkQueue {
  /** Keys are `NAMESPACE/NAME`. One that is waiting already is not added twice. */
  add(key: string): void;
  /** How many keys wait for a worker. */
  depth(): number;
  idle(): Promise<void>;
}

/**
 * Runs `work` for each key that is added, never twice at once for one key, until the signal aborts.
 * `work` resolves to the time at which it wants to run again, if any. If it rejects, it runs again after a backoff.
 */
export function workQueue(
  work: (key: string) => Promise<number | undefined>,
  { signal, onError }: { signal: AbortSignal; onError: (key: string, error: unknown) => void },
): WorkQueue {
  const workers = new PQueue({ concurrency: WORKERS.all });
  const lanes = new Map<string, PQueue>();
  const waiting = new Set<string>();
  const running = new Set<string>();
  const timers = new Map<string, NodeJS.Timeout>();
  const failures = new Map<string, number>();
  signal.addEventListener('abort', () => timers.forEach((timer) => clearTimeout(timer)));

  function laneOf(key: string): PQueue {
    const namespace = key.slice(0, key.indexOf('/'));
    return lanes.getOrInsertComputed(namespace, () => {
      const lane = new PQueue({ concurrency: WORKERS.perNamespace });
      lane.addEventListener('idle', () => lanes.delete(namespace));
      return lane;
    });
  }

  const dispatch = (key: string) => void laneOf(key).add(() => workers.add(() => run(key)));

  function add(key: string): void {
    if (waiting.has(key) || signal.aborted) return;
    waiting.add(key);
    if (!running.has(key)) dispatch(key);
  }

  async function attempt(key: string): Promise<number | undefined> {
    try {
      signal.throwIfAborted();
      const wakeAt = await work(key);
      failures.delete(key);
      return wakeAt;
    } catch (error) {
      if (!signal.aborted) onError(key, error);
      const count = failures.get(key) ?? 0;
      failures.set(key, count + 1);
      return (
        Date.now() + Math.min(BACKOFF_MS.last, BACKOFF_MS.first * 2 ** count) * (0.5 + Math.random() / 2)
      );
    }
  }

  async function run(key: string): Promise<void> {
    waiting.delete(key);
    clearTimeout(timers.get(key));
    timers.delete(key);
    running.add(key);
    const wakeAt = await attempt(key);
    running.delete(key);
    if (waiting.has(key)) dispatch(key);
    else if (wakeAt !== undefined && !signal.aborted)
      timers.set(key, setTimeout(add, Math.min(Math.max(wakeAt - Date.now(), 1), LONGEST_WAIT_MS), key));
  }

  return { add, depth: () => waiting.size, idle: () => workers.onIdle() };
}
