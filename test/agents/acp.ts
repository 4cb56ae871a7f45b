import { randomUUID } from 'node:crypto';
import { createServer, type Server } from 'node:http';
import { agent, type SessionNotification } from '@agentclientprotocol/sdk';
import { createNodeWebSocketUpgradeHandler } from '@agentclientprotocol/sdk/experimental/node';
import { AcpServer } from '@agentclientprotocol/sdk/experimental/server';
import { WebSocketServer } from 'ws';
import { asOutput, type Behaviour } from './behaviour.ts';

const CHUNK = 1_000_000;

/** Besides the common verbs it knows `permission`, which asks for one and answers with what it was told. */
export function acpAgent({ respond }: Behaviour): Server {
  const turns = new Map<string, AbortController>();
  const app = agent({ name: 'acp' })
    .onRequest('initialize', () => ({ protocolVersion: 1 }))
    .onRequest('session/new', () => ({ sessionId: randomUUID() }))
    .onNotification('session/cancel', ({ params }) => turns.get(params.sessionId)?.abort())
    .onRequest('session/prompt', async ({ params: { sessionId, prompt: blocks }, client }) => {
      const say = (sessionUpdate: 'agent_message_chunk' | 'agent_thought_chunk', text: string) => {
        const notification: SessionNotification = {
          sessionId,
          update: { sessionUpdate, content: { type: 'text', text } },
        };
        return client.notify('session/update', notification);
      };
      const [prompt = '', attached] = blocks.map((block) => (block.type === 'text' ? block.text : ''));
      await say('agent_thought_chunk', 'Thinking.');

      if (prompt === 'permission') {
        const options = (['allow_always', 'allow_once', 'reject_always', 'reject_once'] as const).map(
          (kind) => ({
            kind,
            name: kind,
            optionId: `id of ${kind}`,
          }),
        );
        const told = await client.request('session/request_permission', {
          sessionId,
          toolCall: { toolCallId: '1' },
          options,
        });
        await say('agent_message_chunk', JSON.stringify(told));
        return { stopReason: 'end_turn' };
      }

      const stop = new AbortController();
      turns.set(sessionId, stop);
      const attachment: unknown = attached && JSON.parse(attached);
      const reply = await respond({ prompt, attachment, conversation: sessionId, signal: stop.signal });
      if (stop.signal.aborted) return { stopReason: 'cancelled' };
      const output = asOutput(reply);
      for (let at = 0; at < output.length; at += CHUNK)
        await say('agent_message_chunk', output.slice(at, at + CHUNK));
      return { stopReason: reply.ending === 'failed' ? 'refusal' : 'end_turn' };
    });

  const sockets = new WebSocketServer({ noServer: true, path: '/acp' });
  return createServer().on(
    'upgrade',
    createNodeWebSocketUpgradeHandler(new AcpServer({ agent: app }), sockets),
  );
}
