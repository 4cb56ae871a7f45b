import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { Agent, get, type RequestOptions } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { connect, TLSSocket } from 'node:tls';
import { pino } from 'pino';
import { Registry } from '@prometheus-io/client';
import { describe, expect, test, type TestContext } from 'vitest';
import { createAuthority, DAY_MS, issueCertificate, type Pair } from '../../../src/install/certificates.ts';
import { httpServer } from '../../../src/runtime/http-server.ts';
import { watchedFile } from '../../../src/runtime/watched-file.ts';
import { mount } from '../../support/mount.ts';

const POLL = { timeout: 30_000 };
const tomorrow = new Date(Date.now() + DAY_MS);
const authority = await createAuthority('test', tomorrow);
const issue = (until = tomorrow) =>
  issueCertificate(authority, { name: 'test', hosts: ['127.0.0.1'] }, until);
const [first, second] = [await issue(), await issue()];
const serial = ({ cert }: Pair) => new X509Certificate(cert).serialNumber;

async function setUp({ onTestFinished }: TestContext) {
  const dir = await mkdtemp(join(tmpdir(), 'remit-mount-'));
  const [draining, stopped] = [new AbortController(), new AbortController()];
  const lines: string[] = [];
  const closers: (() => unknown)[] = [];
  const shutDown = () => Promise.all(closers.splice(0).map((close) => close()));
  onTestFinished(async () => {
    stopped.abort();
    await shutDown();
    await rm(dir, { recursive: true });
  });
  const runtime = {
    log: pino({}, { write: (line: string) => lines.push(line) }),
    metrics: new Registry(),
    host: '127.0.0.1',
    draining: draining.signal,
    signal: stopped.signal,
    audit: () => undefined,
    readyWhen: () => undefined,
    onShutdown: (close: () => unknown) => void closers.push(close),
  };
  return { dir, runtime, draining, shutDown, log: () => lines.join('') };
}

async function serve(context: TestContext, files: Pair & { ca?: string }, answer = (): unknown => 'ok') {
  const { dir, runtime, ...rest } = await setUp(context);
  await mount(dir, { ...files });
  const tls = {
    cert: join(dir, 'cert'),
    key: join(dir, 'key'),
    clientCa: files.ca === undefined ? undefined : join(dir, 'ca'),
  };
  const app = (await httpServer(runtime, { tls })).all('/', answer);
  const url = await app.listen({ host: runtime.host, port: 0 });

  async function open(): Promise<TLSSocket> {
    const socket = connect({ host: runtime.host, port: Number(new URL(url).port), ca: authority.cert });
    await once(socket, 'secureConnect');
    return socket;
  }

  async function call(options: RequestOptions = {}) {
    const agent = new Agent({ keepAlive: true });
    const [response] = (await once(get(url, { ca: authority.cert, agent, ...options }), 'response')) as [
      IncomingMessage,
    ];
    const serialNumber =
      response.socket instanceof TLSSocket && response.socket.getPeerCertificate().serialNumber;
    agent.destroy();
    return { serialNumber, headers: response.headers };
  }
  return { ...rest, dir, runtime, open, call, served: async () => (await call()).serialNumber };
}

describe.concurrent('an HTTPS server', async () => {
  const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
    type: 'pkcs8',
    format: 'pem',
  });

  test.for<[string, Record<string, string>]>([
    ["another certificate's key", { cert: second.cert, key: first.key }],
    ['a key of another type', { cert: second.cert, key: rsa }],
    ['an expired certificate', { ...(await issue(new Date(Date.now() - DAY_MS))) }],
    ['half a certificate', { cert: second.cert.slice(0, 300), key: second.key }],
    ['a missing key', { cert: second.cert }],
  ])('keeps its pair when it is given %s, and takes the next good one', async ([, bad], context) => {
    const { dir, served, log } = await serve(context, first);
    await mount(dir, bad);
    await context.expect.poll(log, POLL).toContain('keeping the last good version');
    expect(await served()).toBe(serial(first));
    await mount(dir, { ...second });
    await context.expect.poll(served, POLL).toBe(serial(second));
  });

  test('does not start with a bad pair, and names the files', async (context) => {
    await expect(serve(context, { cert: first.cert, key: second.key })).rejects.toThrow(
      /cert, .*key: The key does not match/,
    );
  });

  test('does not start with an empty client authority', async (context) => {
    await expect(serve(context, { ...first, ca: '' })).rejects.toThrow('/ca: ');
  });

  test('with a client authority, hears only its certificates, also after a reload', async (context) => {
    const clients = await createAuthority('clients', tomorrow);
    const client = await issueCertificate(clients, { name: 'kube-apiserver' }, tomorrow);
    const { dir, call } = await serve(context, { ...first, ca: clients.cert });
    for (const pair of [first, second]) {
      await mount(dir, { ...pair, ca: clients.cert });
      await context.expect.poll(async () => (await call(client)).serialNumber, POLL).toBe(serial(pair));
      await expect(call()).rejects.toThrow();
      await expect(call(first)).rejects.toThrow();
    }
  });

  test("keeps a connection for longer than the API server's 90 s, and gives it up when draining", async (context) => {
    const { call, draining } = await serve(context, first);
    expect((await call()).headers).toMatchObject({ connection: 'keep-alive', 'keep-alive': 'timeout=120' });
    draining.abort();
    expect((await call()).headers).toMatchObject({ connection: 'close' });
  });

  test('shuts down after its last answer, without waiting for a connection that was never used', async (context) => {
    const steps = new EventEmitter();
    const { open, call, shutDown } = await serve(context, first, () => {
      steps.emit('asked');
      return once(steps, 'answer');
    });
    const cut = once((await open()).resume(), 'close');
    const called = call();
    await once(steps, 'asked');

    const closed = shutDown();
    steps.emit('answer');
    expect((await called).headers).toHaveProperty('content-length');
    await Promise.all([closed, cut]);
  });

  test('reads a large request that arrives just as a large answer has gone', async (context) => {
    const body = 'x'.repeat(70_000);
    const post = (connection: string) =>
      `POST / HTTP/1.1\r\nhost: test\r\nconnection: ${connection}\r\ncontent-type: text/plain\r\ncontent-length: ${body.length}\r\n\r\n${body}`;
    const later = [post('close')];
    const { open } = await serve(context, first, async () => {
      await setImmediate();
      for (const request of later.splice(0)) socket.write(request);
      return body;
    });
    const socket = await open();
    socket.write(post('keep-alive'));
    expect((await text(socket)).match(/HTTP\/1.1 \d+/g)).toEqual(['HTTP/1.1 200', 'HTTP/1.1 200']);
  });

  test('says when its certificate expires', async (context) => {
    const { runtime } = await serve(context, first);
    expect(await runtime.metrics.metrics()).toContain(
      `_timestamp_seconds ${Math.floor(tomorrow.getTime() / 1000)}`,
    );
  });
});

test('a file that fails to parse is not quoted in the log', async (context) => {
  const { dir, runtime, log } = await setUp(context);
  await mount(dir, { keys: '{"d": 1}' });
  const keys = await watchedFile(runtime, join(dir, 'keys'), (text) =>
    Promise.resolve(JSON.parse(text) as unknown),
  );
  await mount(dir, { keys: '{"d": hunter2}' });
  await expect.poll(log, POLL).toContain('not valid JSON');
  expect(log()).not.toContain('hunter2');
  expect(keys.current).toEqual({ d: 1 });
});
