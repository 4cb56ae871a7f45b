import { randomUUID } from 'node:crypto';
import { CancelTaskRequest, GetTaskRequest, SendMessageRequest, type Task } from '@a2a-js/sdk';
import type { Client } from '@a2a-js/sdk/client';
import { A2AError, TaskNotFoundError } from '@a2a-js/sdk/errors';
import type { TaskInput } from '../api/manifest.ts';
import { pause } from '../kube/pause.ts';
import { a2aClient, NotDelivered, TurnedAway } from './a2a-client.ts';
import { outcomeOfMessage, outcomeOfTask } from './a2a-outcome.ts';
import { TooLarge } from './bounded-json.ts';
import { attachment, type Endpoint, type RunOptions, withFollowUps } from './conversation.ts';
import { QUICK_CALL_MS, within } from './deadline.ts';
import { failed, type Outcome, tooLarge, trouble, type Trouble, undelivered, unknown } from './outcome.ts';

const POLL_MS = { first: 20, last: 1000 };
/** Long enough to download a very large answer. */
const POLL_TIMEOUT_MS = 120_000;
/** With the pauses between them, about a minute. */
const MAX_FAILED_POLLS = 60;
/** The id is kept in the request's status. */
const TASK_ID = /^[!-~]{1,256}$/;

export interface A2aOptions extends RunOptions {
  /** Gets the id of each task, a follow-up's too, as soon as there is one. An agent that just replies makes none. */
  onTask?: (id: string) => Promise<void> | void;
}

/** One context at one agent. */
function conversation(endpoint: Endpoint, options: A2aOptions) {
  const { signal } = options;
  let client: Client | undefined;
  let contextId: string | undefined;
  const connect = async () => (client ??= await within(QUICK_CALL_MS, signal, (s) => a2aClient(endpoint, s)));

  async function settle(task: Task): Promise<Outcome | undefined> {
    contextId = task.contextId;
    const outcome = outcomeOfTask(task);
    // Such a task would wait for ever.
    if (outcome?.kind === 'failed' && outcome.reason === 'InputRequired')
      await cancelA2a(endpoint, task.id, signal);
    return outcome;
  }

  async function follow(id: string): Promise<Outcome> {
    const request = GetTaskRequest.fromJSON({ id, historyLength: 0 });
    let failures = 0;
    for (let delay = POLL_MS.first; ; delay = Math.min(delay * 1.5, POLL_MS.last)) {
      try {
        const agent = await connect();
        const outcome = await settle(
          await within(POLL_TIMEOUT_MS, signal, (signal) => agent.getTask(request, { signal })),
        );
        if (outcome) return outcome;
        failures = 0;
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof TooLarge) return tooLarge(error);
        if (error instanceof TaskNotFoundError)
          return unknown('The agent no longer knows the task. It may have restarted.');
        if (++failures >= MAX_FAILED_POLLS)
          return unknown('The agent stopped answering about the task.', error);
      }
      await pause(delay, signal);
    }
  }

  async function send(prompt: string, data?: object): Promise<Outcome> {
    const parts = [{ text: prompt }, ...(data ? [{ data }] : [])];
    const request = SendMessageRequest.fromJSON({
      message: { messageId: randomUUID(), role: 'ROLE_USER', contextId, parts },
      configuration: { returnImmediately: true, historyLength: 0 },
    });
    let reply;
    try {
      reply = await (await connect()).sendMessage(request, { signal });
    } catch (error) {
      signal.throwIfAborted();
      if (!client || error instanceof NotDelivered)
        return undelivered('The agent did not take the call.', error);
      if (error instanceof TooLarge) return tooLarge(error);
      if (error instanceof A2AError || error instanceof TurnedAway)
        return failed('ProtocolError', 'The agent answered the task with an error.', error);
      return unknown('The task was sent, and no reply to it came back.', error);
    }
    if ('messageId' in reply) {
      contextId = reply.contextId;
      return outcomeOfMessage(reply);
    }
    if (typeof reply.id !== 'string' || !TASK_ID.test(reply.id)) {
      return failed('ProtocolError', "The agent's task id is not 1 to 256 printable ASCII characters.");
    }
    await options.onTask?.(reply.id);
    return (await settle(reply)) ?? follow(reply.id);
  }

  return { send, follow };
}

/** Sends the task once and follows it to its end. An abort leaves it running, to be resumed or cancelled. */
export async function runA2a(endpoint: Endpoint, task: TaskInput, options: A2aOptions): Promise<Outcome> {
  const { send } = conversation(endpoint, options);
  return withFollowUps(await send(task.prompt, attachment(task)), options, send);
}

/** Follows a task that was sent earlier, perhaps by another process. */
export async function resumeA2a(endpoint: Endpoint, taskId: string, options: A2aOptions): Promise<Outcome> {
  const { send, follow } = conversation(endpoint, options);
  return withFollowUps(await follow(taskId), options, send);
}

/** Asks the agent to stop the task. False if it did not confirm that, as when the task is over. Never rejects. */
export function cancelA2a(endpoint: Endpoint, id: string, signal: AbortSignal): Promise<boolean> {
  return within(QUICK_CALL_MS, signal, async (signal) => {
    await (await a2aClient(endpoint, signal)).cancelTask(CancelTaskRequest.fromJSON({ id }), { signal });
    return true;
  }).catch(() => false);
}

/** Why the agent cannot take a task yet, or undefined if it can. Starts nothing. */
export async function probeA2a(endpoint: Endpoint, signal: AbortSignal): Promise<Trouble | undefined> {
  try {
    await within(QUICK_CALL_MS, signal, async (signal) => {
      // AuthBridge shows the card to anyone, so only a real call proves that one will pass.
      await (
        await a2aClient(endpoint, signal)
      ).getTask(GetTaskRequest.fromJSON({ id: randomUUID() }), { signal });
    });
    return undefined;
  } catch (error) {
    signal.throwIfAborted();
    return error instanceof A2AError ? undefined : trouble('The agent does not answer A2A calls yet.', error);
  }
}
