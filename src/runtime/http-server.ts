import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { Server as HttpsServer } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { Gauge } from '@prometheus-io/client';
import { fastify, type FastifyInstance, type FastifyServerOptions } from 'fastify';
import type { Runtime } from './runtime.ts';
import { watchedFiles } from './watched-file.ts';

/** The API server keeps an idle connection for 90 s, and does not repeat a review that meets a closing one. */
const KEEP_ALIVE_MS = 120_000;

/** Paths of PEM files, which are reloaded when they change. */
export interface TlsFiles {
  cert: string;
  key: string;
  /** Only callers with a certificate from this authority may connect. */
  clientCa?: string;
}

/** A fastify server that drains and closes with the process. It speaks HTTPS if `tls` is given. */
export async function httpServer(
  runtime: Runtime,
  { tls, ...options }: FastifyServerOptions & { tls?: TlsFiles } = {},
): Promise<FastifyInstance> {
  const settings = {
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: 30_000,
    return503OnClosing: false,
    ...options,
  };
  const app = tls ? await httpsServer(runtime, tls, settings) : fastify(settings);

  let answering = 0;
  app.server.prependListener('request', (_, response: ServerResponse) => {
    answering++;
    response.on('close', () => answering--);
    // A caller that holds a connection would otherwise keep using it until it is cut.
    if (runtime.draining.aborted) response.setHeader('connection', 'close');
  });
  // This waits for answers and not for connections: Go keeps spare ones, which Node counts as busy until their first request.
  runtime.onShutdown(async () => {
    app.server.close();
    while (answering > 0) await sleep(50);
    app.server.closeAllConnections();
  });
  return app;
}

async function httpsServer(runtime: Runtime, files: TlsFiles, settings: FastifyServerOptions) {
  const paths = [files.cert, files.key, ...(files.clientCa ? [files.clientCa] : [])];
  const pair = await watchedFiles(runtime, paths, parsePair, ({ context }) => {
    app.server.setSecureContext(context);
  });
  const app: FastifyInstance<HttpsServer> = fastify({
    ...(settings as FastifyServerOptions<HttpsServer>),
    https: { ...pair.current.context, requestCert: files.clientCa !== undefined },
  });

  // Node learns a turn late that a large answer has been sent. If the next request is already there, it pauses its parser,
  // goes on feeding it from TLS, and resets the connection with HPE_PAUSED. Queued answers still hold a caller back.
  app.server.prependListener('request', ({ socket }) => {
    if (socket.writableNeedDrain) socket.emit('drain');
  });

  new Gauge({
    name: 'remit_certificate_expiry_timestamp_seconds',
    help: 'When the certificate being served expires.',
    registers: [runtime.metrics],
    collect() {
      this.set(pair.current.expiresAt / 1000);
    },
  });
  return app;
}

function parsePair([cert = '', key = '', ca]: string[]) {
  const certificate = new X509Certificate(cert);
  const expiresAt = Date.parse(certificate.validTo);
  // OpenSSL notices a mismatch only between keys of the same type.
  if (!certificate.checkPrivateKey(createPrivateKey(key)))
    throw new Error('The key does not match the certificate.');
  if (expiresAt < Date.now()) throw new Error(`The certificate expired on ${certificate.validTo}.`);
  // An empty list of authorities would mean Node's public ones.
  if (ca !== undefined) new X509Certificate(ca);
  const context = { cert, key, ca };
  createSecureContext(context);
  return { context, expiresAt };
}
