/** Runs `work` until `signal` aborts or the time is up, and then rejects with the reason. */
export async function within<T>(
  milliseconds: number,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const late = new AbortController();
  using _timer = setTimeout(
    () => late.abort(new Error(`no answer within ${milliseconds / 1000} s`)),
    milliseconds,
  );
  const bounded = AbortSignal.any([signal, late.signal]);
  try {
    return await work(bounded);
  } catch (error) {
    bounded.throwIfAborted();
    throw error;
  }
}

/** For a call that an agent answers without doing any work. */
export const QUICK_CALL_MS = 15_000;
