import { type IncomingMessage, request } from 'node:http';
import { AgentCard } from '@a2a-js/sdk';
import { Client, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import { z } from 'zod';
import { messageOf } from '../api/text.ts';
import { readBoundedJson } from './bounded-json.ts';
import { authority, authorization, type Endpoint } from './conversation.ts';

const CONNECT_TIMEOUT_MS = 5000;
const CARD_PATHS = ['/.well-known/agent-card.json', '/.well-known/agent.json'];

/** No connection was made. */
export class NotDelivered extends Error {}

/** An HTTP refusal. It need not be a proxy's: an agent may pass on one that it met in mid-task. */
export class TurnedAway extends Error {}

/** Not `fetch`: that gives up on a reply after 300 s, follows proxy settings, and hides whether anything was sent. */
async function call(
  endpoint: Endpoint,
  path: string,
  init: RequestInit,
): Promise<{ status: number; body: string }> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const outgoing = request({
      host: endpoint.host,
      port: endpoint.port,
      path,
      method: init.method,
      headers: { ...Object.fromEntries(new Headers(init.headers)), ...authorization(endpoint) },
      signal: init.signal ?? undefined,
      // A fresh connection, since a failure on a kept one does not tell whether the call arrived.
      agent: false,
    });
    let connected = false;
    const timer = setTimeout(
      () => outgoing.destroy(new Error('the connection timed out')),
      CONNECT_TIMEOUT_MS,
    );
    outgoing.on('socket', (socket) =>
      socket.once('connect', () => {
        connected = true;
        clearTimeout(timer);
      }),
    );
    outgoing.on('response', resolve);
    outgoing.on('error', (error) => reject(connected ? error : new NotDelivered(messageOf(error))));
    outgoing.on('close', () => {
      clearTimeout(timer);
      reject(new Error('the connection closed without a reply'));
    });
    outgoing.end(init.body);
  });
  return { status: response.statusCode ?? 0, body: await readBoundedJson(response) };
}

const Interface = z.object({
  url: z.string(),
  protocolBinding: z.string(),
  protocolVersion: z.string().optional(),
});
const LegacyInterface = z.object({ url: z.string(), transport: z.string() });

/** The SDK's own reading of a card refuses some that agents serve, and it is only the path and version that we need. */
const Card = z.object({
  supportedInterfaces: z.array(Interface).catch([]),
  url: z.string().catch('/'),
  additionalInterfaces: z.array(LegacyInterface).catch([]),
});

async function discover(endpoint: Endpoint, signal: AbortSignal): Promise<{ url: string; version: string }> {
  for (const path of CARD_PATHS) {
    const { status, body } = await call(endpoint, path, { signal });
    if (status === 404) continue;
    if (status !== 200) throw new Error(`${path} answered with HTTP ${status}`);
    const card = Card.parse(JSON.parse(body));
    const offered = card.supportedInterfaces.filter(({ protocolBinding }) =>
      /^jsonrpc$/i.test(protocolBinding),
    );
    const current = offered.find(({ protocolVersion = '1.0' }) => !protocolVersion.startsWith('0.'));
    const legacy =
      offered[0] ?? card.additionalInterfaces.find(({ transport }) => transport === 'JSONRPC') ?? card;
    return current ? { url: current.url, version: '1.0' } : { url: legacy.url, version: '0.3' };
  }
  throw new Error(`there is no card at ${CARD_PATHS.join(' or ')}`);
}

/** A client for A2A 0.3 or 1.0, whichever the agent's card offers. Of the card's URL it uses the path, never the host. */
export async function a2aClient(endpoint: Endpoint, signal: AbortSignal): Promise<Client> {
  const { url: advertised, version } = await discover(endpoint, signal);
  const url = `http://${authority(endpoint)}`;
  const { pathname, search } = new URL(advertised, url);

  const fetchImpl: typeof fetch = async (_, init = {}) => {
    const { status, body } = await call(endpoint, pathname + search, init);
    // Some servers give a JSON-RPC error a matching HTTP status.
    const turnedAway = status >= 300 && status < 500 && !body.includes('"jsonrpc"');
    if (turnedAway) throw new TurnedAway(`${pathname} answered with HTTP ${status}`);
    return new Response(body, { status });
  };
  const card = AgentCard.fromJSON({
    supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: version }],
  });
  // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- the SDK declares its options as a class
  const transports = new JsonRpcTransportFactory({ fetchImpl, legacyCompat: { enabled: true } });
  return new Client(await transports.create(url, card), card);
}
