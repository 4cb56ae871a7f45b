import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../api/text.ts';
import { refusal } from './api-error.ts';
import type { ClusterOptions } from './kubeconfig.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
/** The library reads files each time that it is asked for credentials. */
const CREDENTIALS_TTL_MS = 10_000;
/** Under the API server's 90 s, so that this side closes an idle connection first. */
const IDLE_MS = 60_000;

export interface CallOptions {
  signal?: AbortSignal;
  /** For the whole call, body included. 30 s unless stated. */
  timeoutMs?: number;
  /** Receives each of the API server's `Warning` headers, also when the call is refused. */
  onWarning?: (warning: string) => void;
}

export interface Call extends CallOptions {
  method?: string;
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  /** Sent as JSON. */
  body?: unknown;
  contentType?: string;
}

type Credentials = Omit<https.RequestOptions, 'agent'> & { agent?: http.Agent };

/** What a connection to the API server needs, as it is now. There is an agent only if the kubeconfig names a proxy. */
export async function credentialsOf(config: KubeConfig): Promise<Credentials> {
  const options: Credentials = {};
  await config.applyToHTTPSOptions(options);
  // The library's agent keeps the first client certificate, which would win over a renewed one.
  if (!config.getCurrentCluster()?.proxyUrl) delete options.agent;
  return options;
}

/** Resolves to a successful response whose body is still to be read, and rejects with an `ApiError` otherwise. */
export type Transport = (call: Call) => Promise<http.IncomingMessage>;

export function transport(config: KubeConfig, { as, asGroup = [] }: ClusterOptions): Transport {
  if (asGroup.length > 0 && !as) throw new Error('--as-group needs --as.');
  const server = (config.getCurrentCluster()?.server ?? '').replace(/\/+$/, '');
  const impersonation = as ? { 'Impersonate-User': utf8(as), 'Impersonate-Group': asGroup.map(utf8) } : {};
  const pool = new (server.startsWith('https:') ? https : http).Agent({ keepAlive: true, timeout: IDLE_MS });
  let cached: { options: Promise<Credentials>; until: number } | undefined;

  function credentials(): Promise<Credentials> {
    if (!cached || performance.now() > cached.until) {
      cached = { options: credentialsOf(config), until: performance.now() + CREDENTIALS_TTL_MS };
    }
    return cached.options;
  }

  async function attempt(call: Call): Promise<http.IncomingMessage> {
    const { method = 'GET', timeoutMs = DEFAULT_TIMEOUT_MS, signal } = call;
    const { agent = pool, ...options } = await credentials();
    signal?.throwIfAborted();
    const headers = {
      ...(options.headers as http.OutgoingHttpHeaders),
      ...impersonation,
      Accept: 'application/json, */*',
      'Content-Type': call.contentType ?? 'application/json',
      'User-Agent': 'remit',
    };
    const body = call.body === undefined ? undefined : Buffer.from(JSON.stringify(call.body));
    const url = `${server}${call.path}${queryString(call.query)}`;
    const request = (url.startsWith('https:') ? https : http).request(url, {
      ...options,
      agent,
      method,
      headers: { ...headers, ...(body && { 'Content-Length': body.length }) },
    });

    return new Promise((resolve, reject) => {
      let response: http.IncomingMessage | undefined;
      const stop = (error: Error) => (response ?? request).destroy(error);
      const abort = () => stop(signal?.reason instanceof Error ? signal.reason : new Error('Aborted.'));
      const timer = setTimeout(() => {
        stop(new Error(`no complete answer within ${timeoutMs / 1000} s`));
        // Whatever silenced this connection has probably silenced the idle ones too.
        for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
      }, timeoutMs);
      signal?.addEventListener('abort', abort);
      request.on('close', () => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
      });
      request.on('response', (message) => resolve((response = message)));
      request.on('error', (error: NodeJS.ErrnoException) => {
        if (response) return;
        if (signal?.aborted) reject(error);
        // The server closed a kept connection just as it was picked. Only a read is safe to repeat.
        else if (method === 'GET' && request.reusedSocket && error.code === 'ECONNRESET')
          resolve(attempt(call));
        else
          reject(
            new Error(`Cannot reach ${server}: ${messageOf(error) || String(error.code)}`, { cause: error }),
          );
      });
      request.end(body);
    });
  }

  return async (call) => {
    const response = await attempt(call);
    if (call.onWarning) for (const warning of warnings(response)) call.onWarning(warning);
    const { statusCode = 0 } = response;
    if (statusCode < 300) return response;
    if (statusCode === 401) {
      cached = undefined;
      // The library keeps an exec plugin's token until it expires, or until this is called.
      config.setExecCredentialPluginPolicy(undefined);
    }
    throw refusal(statusCode, await text(response));
  };
}

/** Node writes a header as Latin-1, and the API server reads it as UTF-8. */
const utf8 = (text: string) => Buffer.from(text).toString('latin1');

function queryString(query: Call['query'] = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) parameters.set(name, String(value));
  }
  return parameters.size > 0 ? `?${parameters.toString()}` : '';
}

/** Each is `299 - "quoted text"`, in UTF-8, which Node reads as Latin-1. */
function warnings(response: http.IncomingMessage): string[] {
  return (response.headersDistinct.warning ?? []).map((header) =>
    Buffer.from(header, 'latin1')
      .toString()
      .replace(/^\d+ \S+ "(.*)"$/s, '$1')
      .replace(/\\(.)/g, '$1'),
  );
}
