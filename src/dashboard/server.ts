import { randomBytes, timingSafeEqual } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { fastify, type FastifyRequest } from 'fastify';
import type { z } from 'zod';
import { detailOf } from '../analysis/detail.ts';
import { sha256 } from '../api/digest.ts';
import { fieldName, parse } from '../api/parse.ts';
import { messageOf } from '../api/text.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Verifier } from '../signing/keys.ts';
import type { Feed } from './feed.ts';
import { Answer, Question, type Setting, type Trial } from './protocol.ts';
import { updates } from './updates.ts';
import { giveVerdict, VerdictRefused } from './verdict.ts';

const LOOPBACK = '127.0.0.1';

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With these, the browser refuses every way of turning a string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

/** They hold no data, and are all that is served without the token. */
const FILES: Record<string, [file: string, type: string]> = {
  '/': ['index.html', 'text/html'],
  '/page.js': ['page.js', 'text/javascript'],
  '/page.css': ['page.css', 'text/css'],
  '/icon.svg': ['icon.svg', 'image/svg+xml'],
};

export interface DashboardOptions {
  port: number;
  /** Closes the server. */
  signal: AbortSignal;
  /** The folder of the bundled page. */
  page: URL;
  setting: Setting;
  client: KubeClient;
  feed: Feed;
  /** Asked each time, since keys rotate. */
  verifier: () => Promise<Verifier>;
  playground: (question: Question) => Promise<Trial[]>;
}

const httpError = (statusCode: number, message: string) => Object.assign(new Error(message), { statusCode });

/** Starts the server, and gives the address to open. Whoever has that address acts with the caller's kubeconfig. */
export async function serveDashboard(options: DashboardOptions): Promise<string> {
  const { client, feed, setting } = options;
  const token = randomBytes(32).toString('base64url');
  const app = fastify({ bodyLimit: 2 ** 20, forceCloseConnections: true });
  const port = () => (app.server.address() as AddressInfo).port;

  app.addHook('onRequest', (request, reply, done) => {
    reply.headers(HEADERS);
    done(objection(request, port(), token));
  });
  app.setErrorHandler((error: { statusCode?: number }, _, reply) =>
    reply
      .code(error instanceof VerdictRefused ? 409 : (error.statusCode ?? 500))
      .send({ message: messageOf(error) }),
  );

  for (const [path, [file, type]] of Object.entries(FILES)) {
    const content = await readFile(new URL(file, options.page));
    app.get(path, (_, reply) => reply.type(`${type}; charset=utf-8`).send(content));
  }

  app.get('/api/updates', (_, reply) => {
    const closed = new AbortController();
    reply.raw.once('close', () => closed.abort());
    const lines = Readable.from(updates(feed, setting, closed.signal), { highWaterMark: 1 });
    return reply.type('application/x-ndjson').send(lines);
  });

  type ByUid = { Params: { uid: string } };
  const shown = (verifier: Verifier, uid: string) => {
    const entry = feed.entries.get(uid);
    if (!entry) throw httpError(404, 'The request has been deleted.');
    return detailOf(verifier, entry.request);
  };
  app.get<ByUid>('/api/requests/:uid', async ({ params }) => shown(await options.verifier(), params.uid));
  app.post<ByUid>('/api/requests/:uid/verdict', async ({ params, body }) => {
    const { verdict, reason } = bodyOf(Answer, body);
    const verifier = await options.verifier();
    return giveVerdict(client, verifier, await shown(verifier, params.uid), verdict, reason);
  });
  app.post('/api/playground', ({ body }) =>
    options.playground(bodyOf(Question, body)).catch((error: unknown) => {
      throw httpError(422, messageOf(error));
    }),
  );

  await app.listen({ host: LOOPBACK, port: options.port, signal: options.signal });
  // A fragment is never sent to a server. A cookie would be, to every port of this machine.
  return `http://${LOOPBACK}:${port()}/#${token}`;
}

function objection(
  { headers, routeOptions }: FastifyRequest,
  port: number,
  token: string,
): Error | undefined {
  // Any other name is a foreign site whose DNS points here.
  const own = [LOOPBACK, 'localhost'].map((name) => new URL(`http://${name}:${port}`));
  const url = own.find(({ host }) => host === headers.host);
  if (!url)
    return httpError(403, `This server answers only to ${own.map(({ host }) => host).join(' and ')}.`);
  if (headers.origin !== undefined && headers.origin !== url.origin)
    return httpError(403, 'This server answers only to its own page.');
  if (Object.hasOwn(FILES, routeOptions.url ?? '')) return undefined;

  const [given, expected] = [headers.authorization ?? '', `Bearer ${token}`];
  return timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(expected)))
    ? undefined
    : httpError(401, 'Open the whole address that remit dashboard printed, with the part after "#".');
}

function bodyOf<T>(schema: z.ZodType<T>, body: unknown): T {
  const { value, problems } = parse(schema, body, ['body']);
  if (!problems) return value;
  throw httpError(400, problems.map(({ path, message }) => `${fieldName(path)}: ${message}`).join('\n'));
}
