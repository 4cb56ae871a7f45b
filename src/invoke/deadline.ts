/** Runs `work` until `signal` aborts or the time is up. Node 20 can collect a timer inside `AbortSignal.any()` unfired. */
export async function within<T>(
  milliseconds: number,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const bounded = new AbortController();
  const abort = () => bounded.abort(signal.reason);
  const timer = setTimeout(
    () => bounded.abort(new Error(`no answer within ${milliseconds / 1000} s`)),
    milliseconds,
  );
  signal.addEventListener('abort', abort);
  try {
    return await work(bounded.signal);
  } catch (error) {
    bounded.signal.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
}

/** For a call that an agent answers without doing any work. */
export const QUICK_CALL_MS = 15_000;
