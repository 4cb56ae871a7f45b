import { randomUUID } from 'node:crypto';
import { createServer, type Server } from 'node:http';
import type { AgentCard, Message, Part, TaskState } from 'a2a-sdk-v03';
import {
  type AgentExecutor,
  DefaultRequestHandler,
  type ExecutionEventBus,
  InMemoryTaskStore,
} from 'a2a-sdk-v03/server';
import { agentCardHandler, jsonRpcHandler, UserBuilder } from 'a2a-sdk-v03/server/express';
import express from 'express';
import type { Behaviour } from './behaviour.ts';

const card: AgentCard = {
  name: 'a2a-0.3',
  description: 'Does what its prompt says.',
  version: '1.0.0',
  protocolVersion: '0.3.0',
  // Real agents often advertise an address that only they can reach.
  url: 'http://127.0.0.1:1/rpc',
  capabilities: {},
  defaultInputModes: ['text/plain'],
  defaultOutputModes: ['text/plain'],
  skills: [],
};

const message = (contextId: string, parts: Part[]): Message => ({
  kind: 'message',
  role: 'agent',
  messageId: randomUUID(),
  contextId,
  parts,
});

export function a2aV03Agent({ respond }: Behaviour): Server {
  const running = new Map<string, { contextId: string; stop: AbortController }>();

  function end(bus: ExecutionEventBus, taskId: string, contextId: string, state: TaskState, said?: Part[]) {
    const status = { state, message: said && message(contextId, said) };
    bus.publish({ kind: 'status-update', taskId, contextId, status, final: true });
    bus.finished();
  }

  const executor: AgentExecutor = {
    async execute({ taskId, contextId, userMessage }, bus) {
      const stop = new AbortController();
      running.set(taskId, { contextId, stop });
      const prompt = userMessage.parts.find((part) => part.kind === 'text')?.text ?? '';
      const attachment = userMessage.parts.find((part) => part.kind === 'data')?.data;
      if (!prompt.startsWith('reply'))
        bus.publish({ kind: 'task', id: taskId, contextId, status: { state: 'working' } });

      const { ending, text, report } = await respond({
        prompt,
        attachment,
        conversation: contextId,
        signal: stop.signal,
      });
      if (stop.signal.aborted) return;
      const parts: Part[] = [];
      if (text) parts.push({ kind: 'text', text });
      if (report) parts.push({ kind: 'data', data: { remit: report } });
      if (ending === 'message') bus.publish(message(contextId, parts));
      else if (ending) end(bus, taskId, contextId, ending, parts);
      else {
        bus.publish({
          kind: 'artifact-update',
          taskId,
          contextId,
          artifact: { artifactId: 'answer', parts },
        });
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
