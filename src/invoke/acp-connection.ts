import {
  type AnyMessage,
  client,
  type ClientConnection,
  type RequestPermissionRequest,
} from '@agentclientprotocol/sdk';
import { createWebSocketStream } from '@agentclientprotocol/sdk/experimental/ws-client';
import { type ClientOptions, WebSocket } from 'ws';
import { z } from 'zod';
import { TooLarge } from './bounded-json.ts';
import { authority, authorization, type Endpoint } from './conversation.ts';

const MAX_FRAME_BYTES = 16_000_000;
const CLOSE_GRACE_MS = 1000;

export interface AcpEndpoint extends Endpoint {
  /** Of the WebSocket. */
  path: string;
}

const MessageChunk = z.object({
  method: z.literal('session/update'),
  params: z.object({
    update: z.object({
      sessionUpdate: z.literal('agent_message_chunk'),
      content: z.object({ type: z.literal('text'), text: z.string() }),
    }),
  }),
});

/** Nobody is there to ask, and the agent already holds all that it may use. */
function refuse({ options }: RequestPermissionRequest) {
  const choice =
    options.find(({ kind }) => kind === 'reject_once') ??
    options.find(({ kind }) => kind === 'reject_always');
  return choice
    ? { outcome: 'selected' as const, optionId: choice.optionId }
    : { outcome: 'cancelled' as const };
}

/**
 * Connects, and hands the agent's words to `onText`. It offers no files and no terminal, which would be the caller's own.
 * Closing the connection rejects the calls that are under way.
 */
export function connectAcp(endpoint: AcpEndpoint, onText: (text: string) => void): ClientConnection {
  // The SDK makes the socket, and has no way to bound it or to hand it over.
  const sockets: WebSocket[] = [];

  class BoundedSocket extends WebSocket {
    constructor(url: string, protocols?: string | string[], options?: ClientOptions) {
      super(url, protocols, { ...options, maxPayload: MAX_FRAME_BYTES, perMessageDeflate: false });
      sockets.push(this);
    }
  }
  const { readable, writable } = createWebSocketStream(`ws://${authority(endpoint)}${endpoint.path}`, {
    WebSocket: BoundedSocket,
    headers: authorization(endpoint),
    cookies: 'omit',
  });

  // The SDK prints what it cannot place, so an agent could write to our log. It gets only requests and awaited replies.
  const awaited = new Set<unknown>();
  const writer = writable.getWriter();
  const connection = client({ name: 'remit' })
    .onRequest('session/request_permission', ({ params }) => ({ outcome: refuse(params) }))
    .connect({
      writable: new WritableStream<AnyMessage>({
        write(message) {
          if ('method' in message && 'id' in message) awaited.add(message.id);
          return writer.write(message);
        },
      }),
      readable: readable.pipeThrough(
        new TransformStream<AnyMessage, AnyMessage>({
          transform(message, controller) {
            if (!('id' in message))
              onText(MessageChunk.safeParse(message).data?.params.update.content.text ?? '');
            else if ('method' in message || awaited.delete(message.id)) controller.enqueue(message);
          },
        }),
      ),
    });

  const [socket] = sockets as [WebSocket];
  socket.on('error', (error: NodeJS.ErrnoException) => {
    const tooLarge = error.code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH';
    connection.close(
      tooLarge ? new TooLarge(`A message from the agent is over ${MAX_FRAME_BYTES / 1e6} MB.`) : error,
    );
  });
  socket.on('message', () => {
    if (socket.bufferedAmount > MAX_FRAME_BYTES) connection.close(new Error('the agent does not read'));
  });
  connection.signal.addEventListener('abort', () => {
    socket.close();
    setTimeout(() => socket.terminate(), CLOSE_GRACE_MS).unref();
  });
  return connection;
}
