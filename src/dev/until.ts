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
  for (let last = ''; ; await sleep(100)) {
    signal?.throwIfAborted();
    if (performance.now() > deadline) throw new Error(`Timed out waiting for ${what}.${last}`);
    const result = await check().catch((error: unknown) => void (last = ` Last error: ${messageOf(error)}`));
    if (result) return result;
  }
}
