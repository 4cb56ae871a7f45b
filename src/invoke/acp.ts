import { addAbortListener } from 'node:events';
import { type ClientConnection, type PromptRequest, RequestError } from '@agentclientprotocol/sdk';
import type { TaskInput } from '../api/manifest.ts';
import { type AcpEndpoint, connectAcp } from './acp-connection.ts';
import { answerOf, Transcript } from './answer.ts';
import { TooLarge } from './bounded-json.ts';
import { attachment, type RunOptions, withFollowUps } from './conversation.ts';
import { QUICK_CALL_MS, within } from './deadline.ts';
import { failed, type Outcome, tooLarge, trouble, type Trouble, undelivered, unknown } from './outcome.ts';

/** In version 2 the reply to a prompt no longer ends the turn. */
const VERSION = 1;
/** The one folder that every agent has and can write to. */
const WORKING_DIRECTORY = '/shared';

async function untilAborted<T>(signal: AbortSignal, onAbort: () => void, work: () => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  using _listener = addAbortListener(signal, onAbort);
  return await work();
}

async function initialize({ agent }: ClientConnection): Promise<void> {
  const { protocolVersion } = await agent.request('initialize', {
    protocolVersion: VERSION,
    clientCapabilities: {},
  });
  if (protocolVersion !== VERSION)
    throw new Error(`it speaks ACP version ${protocolVersion}, not ${VERSION}`);
}

/** Runs the task in a session of its own. A turn ends with its connection, so an abort cancels it for good. */
export async function runAcp(
  endpoint: AcpEndpoint,
  task: TaskInput,
  options: RunOptions & { cwd?: string },
): Promise<Outcome> {
  const { signal, cwd = WORKING_DIRECTORY } = options;
  let transcript = new Transcript();
  let sessionId: string | undefined;
  const connection = connectAcp(endpoint, (text) => transcript.append(text));
  const { agent } = connection;

  async function turn(session: string, ...texts: string[]): Promise<Outcome> {
    transcript = new Transcript();
    const request: PromptRequest = {
      sessionId: session,
      prompt: texts.map((text) => ({ type: 'text', text })),
    };
    try {
      const { stopReason } = await agent.request('session/prompt', request);
      signal.throwIfAborted();
      const answer = answerOf(String(transcript));
      if (stopReason === 'end_turn') return { kind: 'completed', answer };
      return failed('TaskFailed', 'The agent stopped before the end of its turn.', stopReason, answer);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof TooLarge) return tooLarge(error);
      if (!(error instanceof RequestError))
        return unknown('The connection ended before the turn did.', error);
      return failed(
        'TaskFailed',
        'The agent answered the task with an error.',
        error,
        answerOf(String(transcript)),
      );
    }
  }

  async function converse(): Promise<Outcome> {
    try {
      await initialize(connection);
      ({ sessionId } = await agent.request('session/new', { cwd, mcpServers: [] }));
    } catch (error) {
      signal.throwIfAborted();
      const message = 'The agent did not open a session.';
      // Asking again would not change a refusal, such as for want of a login.
      return error instanceof RequestError
        ? failed('ProtocolError', message, error)
        : undelivered(message, error);
    }
    const session = sessionId;
    const data = attachment(task);
    const first = await turn(session, task.prompt, ...(data ? [JSON.stringify(data)] : []));
    return withFollowUps(first, options, (prompt) => turn(session, prompt));
  }

  function cancel() {
    const close = () => connection.close();
    if (sessionId === undefined) close();
    else agent.notify('session/cancel', { sessionId }).then(close, close);
  }

  return untilAborted(signal, cancel, converse).finally(() => connection.close());
}

/** Why the agent cannot take a task yet, or undefined if it can. Starts nothing. */
export async function probeAcp(endpoint: AcpEndpoint, signal: AbortSignal): Promise<Trouble | undefined> {
  const connection = connectAcp(endpoint, () => undefined);
  const close = () => connection.close();
  try {
    await within(QUICK_CALL_MS, signal, (signal) =>
      untilAborted(signal, close, () => initialize(connection)),
    );
    return undefined;
  } catch (error) {
    signal.throwIfAborted();
    return trouble('The agent does not answer ACP calls yet.', error);
  } finally {
    close();
  }
}
