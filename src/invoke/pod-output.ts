import { setTimeout } from 'node:timers/promises';
import { pods } from '../api/resources.ts';
import { type KubeClient, objectPath } from '../kube/client.ts';
import type { Call } from '../kube/transport.ts';
import { answerOf, KEPT_BYTES, MAX_RESULT_LINE, Transcript } from './answer.ts';
import type { Container } from './exec.ts';
import type { Answer } from './outcome.ts';

const START_BYTES = KEPT_BYTES + MAX_RESULT_LINE;
/** Runtimes store a long line in pieces of 8 or 16 KiB, and the kubelet counts each piece as a line. */
const END_LINES = 600;
/** A log mixes both streams in no fixed order, so something written earlier to standard error can follow the last line. */
const RESULT_LINE_WITHIN = 20;
const TIMEOUT_MS = 120_000;

/** How long a finished container's followed log may take to arrive. */
const CATCH_UP_MS = 30_000;
/** The longest that a timer can wait. */
const FOREVER_MS = 2 ** 31 - 1;

class Log extends Transcript {
  bytes = 0;

  async read(
    client: KubeClient,
    at: Container,
    call: Pick<Call, 'query' | 'signal' | 'timeoutMs'>,
  ): Promise<void> {
    const query = { container: at.container, ...call.query };
    const stream = await client.stream({
      timeoutMs: TIMEOUT_MS,
      ...call,
      path: objectPath(pods, at, 'log'),
      query,
    });
    const decoder = new TextDecoder();
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      this.bytes += chunk.length;
      this.append(decoder.decode(chunk, { stream: true }));
    }
    this.append(decoder.decode());
  }
}

export interface FollowedLog {
  log: Log;
  /** Never rejects. */
  ended: Promise<void>;
}

/**
 * Call this once the container runs, and pass the result to `readPodOutput`. The kubelet starts a new log at 10 MiB and
 * serves only that one, so after the end a long output can look short, or even empty.
 */
export function followPodOutput(client: KubeClient, at: Container, signal: AbortSignal): FollowedLog {
  const log = new Log();
  const reading = log.read(client, at, { query: { follow: true }, signal, timeoutMs: FOREVER_MS });
  return { log, ended: reading.catch(() => undefined) };
}

/** The answer of a container that has ended. Rejects if its log cannot be read, which is worth another try. */
export async function readPodOutput(
  client: KubeClient,
  at: Container,
  signal: AbortSignal,
  followed?: FollowedLog,
): Promise<Answer> {
  const log = new Log();
  await log.read(client, at, { query: { limitBytes: START_BYTES }, signal });
  // The kubelet says this in place of the log, and with status 200, once the container has been removed.
  if (log.bytes < 200 && /^unable to retrieve container logs for \S+$/.test(String(log))) {
    throw new Error('The node no longer has the log.');
  }
  // The middle of a long log is not needed.
  if (log.bytes >= START_BYTES) {
    log.append('\n');
    await log.read(client, at, { query: { tailLines: END_LINES }, signal });
  }
  if (!followed || followed.log.bytes < START_BYTES)
    return answerOf(String(log), { lines: RESULT_LINE_WITHIN });

  await Promise.race([followed.ended, setTimeout(CATCH_UP_MS, undefined, { signal, ref: false })]);
  // The followed log has the true start, and the last line too if the newest log is empty.
  return answerOf(`${String(followed.log)}\n${String(log)}`, { lines: RESULT_LINE_WITHIN });
}
