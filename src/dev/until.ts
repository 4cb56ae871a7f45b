import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../api/text.ts';

/** Generous, since a laptop may be busy with much else. */
const TIMEOUT_MS = 170_000;

/** Polls until `check` gives something truthy. Its errors mean "not yet". */
export async function until<T>(
  what: string,
  check: () => Promise<T | false | undefined>,
  signal?: AbortSignal,
): Promise<T> {
  const deadline = performance.now() + TIMEOUT_MS;
  let last = '';
  while (performance.now() < deadline) {
    signal?.throwIfAborted();
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      last = ` Last error: ${messageOf(error)}`;
    }
    await sleep(100);
  }
  throw new Error(`Timed out waiting for ${what}.${last}`);
}
