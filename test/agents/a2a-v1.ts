import { randomUUID } from 'node:crypto';
import { createServer, type Server } from 'node:http';
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import {
  AgentEvent,
  type AgentExecutor,
  DefaultRequestHandler,
  type ExecutionEventBus,
  InMemoryTaskStore,
} from '@a2a-js/sdk/server';
import { agentCardHandler, jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import type { Behaviour } from './behaviour.ts';

const card = AgentCard.fromJSON({
  name: 'a2a-1.0',
  description: 'Does what its prompt says.',
  version: '1.0.0',
  // Real agents often advertise an address that only they can reach.
  supportedInterfaces: [
    { url: 'http://127.0.0.1:1/rpc', protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
  ],
  capabilities: {},
});

const message = (contextId: string, parts: object[]) => ({
  role: 'ROLE_AGENT',
  messageId: randomUUID(),
  contextId,
  parts,
});

export function a2aV1Agent({ respond }: Behaviour): Server {
  const running = new Map<string, { contextId: string; stop: AbortController }>();

  function end(bus: ExecutionEventBus, taskId: string, contextId: string, ending: string, said?: object[]) {
    const state = `TASK_STATE_${ending.replace('-', '_').toUpperCase()}`;
    const status = { state, message: said && message(contextId, said) };
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
    bus.finished();
  }

  const executor: AgentExecutor = {
    async execute({ taskId, contextId, userMessage }, bus) {
      const stop = new AbortController();
      running.set(taskId, { contextId, stop });
      const [first, second] = userMessage.parts.map(({ content }): unknown => content?.value);
      const prompt = String(first);
      const task = Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_WORKING' } });
      if (!prompt.startsWith('reply')) bus.publish(AgentEvent.task(task));

      const { ending, text, report } = await respond({
        prompt,
        attachment: second,
        conversation: contextId,
        signal: stop.signal,
      });
      if (stop.signal.aborted) return;
      const parts = [...(text ? [{ text }] : []), ...(report ? [{ data: { remit: report } }] : [])];
      if (ending === 'message') bus.publish(AgentEvent.message(Message.fromJSON(message(contextId, parts))));
      else if (ending) end(bus, taskId, contextId, ending, parts);
      else {
        const artifact = { artifactId: 'answer', parts };
        bus.publish(
          AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })),
        );
        end(bus, taskId, contextId, 'completed');
      }
    },
    cancelTask(taskId, bus) {
      const task = running.get(taskId);
      task?.stop.abort();
      end(bus, taskId, task?.contextId ?? '', 'canceled');
      return Promise.resolve();
    },
  };

  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  return createServer(
    express()
      .use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }))
      .use('/rpc', jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication })),
  );
}
