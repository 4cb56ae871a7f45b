import { pods } from '../api/resources.ts';
import { type KubeClient, objectPath } from '../kube/client.ts';
import { answerOf, KEPT_BYTES, MAX_RESULT_LINE, Transcript } from './answer.ts';
import type { Container } from './exec.ts';
import type { Answer } from './outcome.ts';

const START_BYTES = KEPT_BYTES + MAX_RESULT_LINE;
/** Runtimes store a long line in pieces of 8 or 16 KiB, and the kubelet counts each piece as a line. */
const END_LINES = 600;
/** A log mixes both streams in no fixed order, so something written earlier to standard error can follow the last line. */
const RESULT_LINE_WITHIN = 20;
const TIMEOUT_MS = 120_000;

/** The answer of a container that has ended, from its log. Rejects if the log cannot be read, which is worth another try. */
export async function readPodOutput(client: KubeClient, at: Container, signal: AbortSignal): Promise<Answer> {
  const transcript = new Transcript();

  async function read(part: { limitBytes: number } | { tailLines: number }): Promise<number> {
    const path = objectPath(pods, at, 'log');
    const log = await client.stream({
      path,
      query: { container: at.container, ...part },
      signal,
      timeoutMs: TIMEOUT_MS,
    });
    const decoder = new TextDecoder();
    let bytes = 0;
    for await (const chunk of log as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      transcript.append(decoder.decode(chunk, { stream: true }));
    }
    transcript.append(decoder.decode());
    return bytes;
  }

  // The middle of a long log is never downloaded.
  if ((await read({ limitBytes: START_BYTES })) >= START_BYTES) {
    transcript.append('\n');
    await read({ tailLines: END_LINES });
  }
  const output = String(transcript);
  // The kubelet says this in place of the log, and with status 200, once the container has been removed.
  if (/^unable to retrieve container logs for \S+$/.test(output))
    throw new Error('The node no longer has the log.');
  return answerOf(output, { lines: RESULT_LINE_WITHIN });
}
