import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { Agent as HttpAgent, type IncomingMessage, request, type RequestOptions } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { createRemoteJWKSet, decodeJwt, jwtVerify } from 'jose';
import { afterAll, describe, expect, test } from 'vitest';
import { ANNOTATION } from '../../src/api/names.ts';
import type { PolicySpec } from '../../src/api/policy.ts';
import { type KubeObject, platformPolicies } from '../../src/api/resources.ts';
import { freePort } from '../../src/dev/ports.ts';
import { until } from '../../src/dev/until.ts';
import { Cache } from '../../src/gateway/cache.ts';
import { watch } from '../../src/kube/watch.ts';
import { publicKeys, verifierOf } from '../../src/signing/keys.ts';
import { agentsIn, BACKGROUND } from '../support/agents-at-gateway.ts';
import { startCluster } from '../support/cluster.ts';
import { examplesIn } from '../support/docs.ts';
import { serveHttp, serveNames } from '../support/loopback.ts';
import { parentAt } from '../support/mcp.ts';
import { startRelay } from '../support/relay.ts';
import { ROOT, run } from '../support/run.ts';

/** Every name leads to the servers' address, but for one that changes its answer after the first time. */
const SERVERS = '127.0.0.2';
const names = await serveNames((name) => {
  if (name.startsWith('missing.')) return undefined;
  return name.startsWith('fickle.') && names.asked.filter((each) => each === name).length > 1 ? 3 : 2;
});

const cluster = await startCluster({ flags: { gateway: [`--dns-server=${names.address}`] } });
afterAll(cluster.stop);
const { admin, gatewayUrl } = cluster;
const { team, read, started, launch, complete, cancel } = agentsIn(cluster);

type Agent = Awaited<ReturnType<typeof started>>;

const site = await serveHttp((request, response) => response.end(JSON.stringify(request.headers)), SERVERS);

const echo = createServer({ allowHalfOpen: true }, (socket) => {
  socket.on('error', () => undefined).pipe(socket);
}).unref();
await once(echo.listen(0, SERVERS), 'listening');
const echoPort = (echo.address() as AddressInfo).port;

/** A Service's name, which can only ever mean this machine. */
const service = (name: string, port = echoPort) => `${name}.svc.localhost:${port}`;

/** An agent that holds these hosts, in a team whose platform policy names those in `named`. */
async function agentWith(
  egress: string[],
  { named = egress, ...platform }: PolicySpec & { named?: string[] } = {},
) {
  const allow = [{ name: 'all', images: ['*'], models: ['*'], egress: [`*:${echoPort}`, ...named] }];
  const { namespace } = await team({ platform: { allow, ...platform } });
  const modelRef = platform.modelRoutes?.[0]?.name;
  return launch(namespace, { delegation: { requestedEgress: egress }, agent: { modelRef } });
}

const deny = (namespace: string, rule: object) =>
  admin.patch(platformPolicies, { name: namespace }, { spec: { deny: [{ name: 'no', ...rule }] } });

async function refusedOn({ namespace, requestName }: Agent): Promise<unknown> {
  return JSON.parse((await read(namespace, requestName))?.metadata.annotations?.[ANNOTATION.refused] ?? '[]');
}

type Options = Omit<RequestOptions, 'headers'> & { headers?: Record<string, string> };

function through({ hostname, port, username, password }: URL, options: Options) {
  const headers = { ...options.headers, 'proxy-authorization': `Basic ${btoa(`${username}:${password}`)}` };
  return request({ hostname, port, agent: false, ...options, headers }).end();
}

async function tunnel(proxy: URL, target: string) {
  const sent = through(proxy, { method: 'CONNECT', path: target });
  const [{ statusCode }, socket] = (await once(sent, 'connect')) as [IncomingMessage, Socket];
  return { status: statusCode, socket: socket.on('error', () => undefined) };
}

async function statusOf(proxy: URL, target: string) {
  const { status, socket } = await tunnel(proxy, target);
  socket.destroy();
  return status;
}

async function forward(proxy: URL, url: string, options?: Options) {
  const [response] = (await once(through(proxy, { path: url, ...options }), 'response')) as [IncomingMessage];
  return { status: response.statusCode, body: await text(response) };
}

async function askToken(bearer: string, form?: string, url = gatewayUrl) {
  const response = await fetch(`${url}/token`, {
    method: 'POST',
    headers: { authorization: `Bearer ${bearer}` },
    body: form === undefined ? undefined : new URLSearchParams(form),
  });
  const body = (await response.json()) as { access_token: string; scope?: string; error?: string };
  return { status: response.status, ...body };
}

describe.concurrent('capability tokens', () => {
  const delegation = { requestedCapabilities: ['web.search', 'text.summarize'] };
  const holder = async () => launch((await team()).namespace, { delegation });

  test('hold what was admitted, with the root in sub and the lineage in act', async () => {
    const parent = await holder();
    const { namespace } = parent;
    const { requestName } = await (
      await parentAt(gatewayUrl, parent.token)
    ).spawn({ ...BACKGROUND, delegation });
    const child = await started(namespace, requestName);

    const answer = await askToken(child.token);
    expect(answer).toMatchObject({ status: 200, token_type: 'Bearer', expires_in: 300 });
    const keys = createRemoteJWKSet(new URL('/.well-known/jwks.json', gatewayUrl));
    const { payload } = await jwtVerify(answer.access_token, keys, {
      issuer: gatewayUrl,
      algorithms: ['ES256'],
    });
    expect(payload).toMatchObject({
      scope: 'text.summarize web.search',
      aud: 'remit-tools',
      sub: 'user:alice',
      act: { sub: `agent:${namespace}/${child.name}`, act: { sub: `agent:${namespace}/${parent.name}` } },
      exp: Number(payload.iat) + 300,
    });
    expect(JSON.stringify(keys.jwks())).not.toContain('"d"');
  });

  test('can be for fewer capabilities and one audience, and a mistake never widens one', async () => {
    const { token } = await holder();
    const narrow = await askToken(token, 'grant_type=client_credentials&scope=web.search&audience=search');
    expect(decodeJwt(narrow.access_token)).toMatchObject({ scope: 'web.search', aud: 'search' });
    expect(await askToken(token, 'scope=')).toMatchObject({ status: 200, scope: '' });
    for (const form of ['scopes=web.search', 'audience=a&audience=b', 'scope=web.*', 'grant_type=password'])
      expect(await askToken(token, form)).toMatchObject({ status: 400, error: 'invalid_request' });
  });

  test('name their bearer, whichever client_id it sends', async () => {
    const { namespace, name, token } = await holder();
    const { access_token } = await askToken(token, 'client_id=agent:other/admin');
    expect(decodeJwt(access_token).client_id).toBe(`agent:${namespace}/${name}`);
  });

  test("are what the manual's command gets", async () => {
    const [command = ''] = await examplesIn('docs/enforcement.md', 'sh');
    const file = await cluster.pki.write('agent-token', (await holder()).token);
    const env = { PATH: process.env.PATH, REMIT_GATEWAY_URL: gatewayUrl, REMIT_TOKEN_FILE: file };
    expect(JSON.parse(await run('sh', ['-c', command], { env }))).toMatchObject({ scope: 'web.search' });
  });

  test('are refused for more, which is on the request by the time of the answer, up to 32 entries', async () => {
    const agent = await holder();
    expect(await askToken(agent.token, 'scope=web.search billing.refund')).toMatchObject({
      status: 400,
      error: 'invalid_scope',
    });
    expect(await refusedOn(agent)).toEqual(['billing.refund']);
    await Promise.all(
      Array.from({ length: 40 }, (_, index) => askToken(agent.token, `scope=extra.${index}`)),
    );
    expect(await refusedOn(agent)).toEqual([
      'billing.refund',
      ...Array<unknown>(31).fill(expect.stringMatching(/^extra/)),
    ]);
  });

  test('go to no stranger, static agent, or request that was cancelled or has finished', async ({
    expect,
  }) => {
    const { namespace, token } = await team();
    expect([(await askToken('nonsense')).status, (await askToken(token)).status]).toEqual([401, 403]);
    const agents = await Promise.all(
      ['cancelled', 'finished'].map((name) => launch(namespace, { delegation }, name)),
    );
    for (const { token } of agents) expect((await askToken(token)).status).toBe(200);
    await Promise.all([cancel(namespace, 'cancelled'), complete(namespace, 'finished', {})]);
    for (const { token } of agents)
      await expect.poll(async () => (await askToken(token)).status).toBeOneOf([401, 403]);
  });

  test('lose what is revoked, in descendants too', async ({ expect }) => {
    const parent = await holder();
    const { requestName } = await (
      await parentAt(gatewayUrl, parent.token)
    ).spawn({ ...BACKGROUND, delegation });
    const child = await started(parent.namespace, requestName);
    await deny(parent.namespace, { capabilities: ['web.*'], when: 'parent == null' });
    for (const { token } of [parent, child])
      await expect.poll(async () => (await askToken(token)).scope).toBe('text.summarize');
  });

  test('pass as neither a stamp nor a bearer, and a stamp does not pass as one', async () => {
    const { namespace, requestName, token } = await holder();
    const { access_token: capability } = await askToken(token, 'audience=remit');
    const stamp = (await read(namespace, requestName))?.metadata.annotations?.[ANNOTATION.stamp] ?? '';
    const { stamp: stampKeys, token: tokenKeys } = cluster.keys;
    await expect(verifierOf(stampKeys).verify('remit-stamp+jwt', capability)).rejects.toThrow();
    await expect(verifierOf(tokenKeys).verify('remit-stamp+jwt', capability)).rejects.toThrow();
    await expect(verifierOf(tokenKeys).verify('at+jwt', stamp)).rejects.toThrow();
    expect([(await askToken(capability)).status, (await askToken(stamp)).status]).toEqual([401, 401]);
  });

  test('are honoured by the example tool server, for its audience and capability only', async ({
    onTestFinished,
  }) => {
    const [{ token }, port] = await Promise.all([holder(), freePort()]);
    const env = {
      ISSUER: gatewayUrl,
      PORT: String(port),
      PAGES: 'https://example.com/pods https://example.com/jobs',
    };
    const server = spawn(process.execPath, ['examples/tool-server/server.ts'], {
      cwd: ROOT,
      env,
    });
    onTestFinished(() => void server.kill());
    const url = `http://127.0.0.1:${port}/?q=jobs`;
    expect((await until('the tool server', () => fetch(url))).status).toBe(401);

    const search = async (form: string) =>
      fetch(url, { headers: { authorization: `Bearer ${(await askToken(token, form)).access_token}` } });
    expect(await (await search('audience=search')).json()).toEqual({ pages: ['https://example.com/jobs'] });
    expect((await search('audience=billing')).status).toBe(401);
    expect((await search('audience=search&scope=text.summarize')).status).toBe(403);
  });
});

describe.concurrent('the egress proxy', () => {
  const PYTHON = 'import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())';
  const NODE =
    'const r = await fetch(process.argv[1]); console.log(await r.text()); process.exit(r.ok ? 0 : 1)';

  test.each([
    ['curl', ['curl', '--fail', '--silent']],
    ['python', ['python3', '-c', PYTHON]],
    ['node', [process.execPath, '--input-type=module', '--eval', NODE]],
  ])(
    'leads %s to its admitted hosts and no other, given only the standard variables',
    async (name, [program = '', ...args]) => {
      const pair = await cluster.pki.issue(name, { name, hosts: [`${name}.svc.localhost`] });
      const tls = { cert: await readFile(pair.cert), key: await readFile(pair.key) };
      const secure = createHttpsServer(tls, (_, response) => response.end('over TLS')).unref();
      await once(secure.listen(0, SERVERS), 'listening');
      const { port } = secure.address() as AddressInfo;

      const agent = await agentWith([service(name, port), service(name, site.port)]);
      const { caFile } = cluster.pki;
      const env = {
        PATH: process.env.PATH,
        HOME: process.env.HOME,
        ...{ http_proxy: agent.proxy.href, https_proxy: agent.proxy.href, NODE_USE_ENV_PROXY: '1' },
        ...{ CURL_CA_BUNDLE: caFile, SSL_CERT_FILE: caFile, NODE_EXTRA_CA_CERTS: caFile },
      };
      const get = (url: string) => run(program, [...args, url], { env });

      expect(await get(`https://${service(name, port)}/`)).toContain('over TLS');
      expect(await get(`http://${service(name, site.port)}/`)).toContain(
        `"host":"${service(name, site.port)}"`,
      );
      await expect(get(`https://other-${name}.localhost/`)).rejects.toThrow();
      await expect(get(`http://other-${name}.localhost/`)).rejects.toThrow();
      expect(await refusedOn(agent)).toEqual([`other-${name}.localhost`, `other-${name}.localhost:80`]);
      expect(names.asked).not.toContain(`other-${name}.localhost`);
    },
  );

  test('knows an agent by its password, and opens only its own hosts and ports', async () => {
    const [one, two] = await Promise.all([agentWith([service('one')]), agentWith([service('two')])]);
    const withPassword = (password: string) => Object.assign(new URL(one.proxy), { password });
    expect(await statusOf(one.proxy, service('ONE'))).toBe(200);
    expect(await statusOf(one.proxy, service('two'))).toBe(403);
    expect(await statusOf(one.proxy, service('one', site.port))).toBe(403);
    expect(await statusOf(one.proxy, `0x7f.2:${echoPort}`)).toBe(400);
    for (const proxy of [withPassword(two.proxy.password), withPassword(''), new URL(cluster.proxyUrl)])
      expect(await statusOf(proxy, service('one'))).toBe(407);
  });

  test('keeps internal addresses closed under *, and opens a named range unless a deny rule names it', async () => {
    const hosts = [service('inside'), `${SERVERS}:${echoPort}`];
    const range = [`127.0.0.0/8:${echoPort}`];
    const agents = await Promise.all([
      agentWith(hosts, { named: [] }),
      agentWith(hosts, { named: range }),
      agentWith(hosts, {
        named: [...range, service('inside')],
        deny: [{ name: 'no', egress: [`${SERVERS}/32`] }],
      }),
    ]);
    const statuses = agents.map(({ proxy }) => Promise.all(hosts.map((host) => statusOf(proxy, host))));
    expect(await Promise.all(statuses)).toEqual([
      [403, 403],
      [200, 200],
      [403, 403],
    ]);
  });

  test('resolves a name once, and connects to the address that it checked', async () => {
    const [tunnelled, plain] = [service('fickle.tunnel'), service('fickle.plain', site.port)];
    const { proxy } = await agentWith([tunnelled, plain], { deny: [{ name: 'no', egress: ['127.0.0.3'] }] });
    const both = async () => [
      await statusOf(proxy, tunnelled),
      (await forward(proxy, `http://${plain}/`)).status,
    ];
    expect(await both()).toEqual([200, 200]);
    expect(names.asked.filter((name) => name.startsWith('fickle.'))).toHaveLength(2);
    expect(await both()).toEqual([403, 403]);
  });

  test('forwards plain HTTP under the name that it checked, without the password, checking each request', async () => {
    const host = service('plain', site.port);
    const { proxy } = await agentWith([host]);
    const agent = new HttpAgent({ keepAlive: true, maxSockets: 1 });
    const { body } = await forward(proxy, `http://${host}/`, {
      agent,
      headers: { host: 'elsewhere.localhost' },
    });
    expect(JSON.parse(body)).toEqual({ host, connection: 'close' });
    expect(await forward(proxy, `http://${service('next', site.port)}/`, { agent })).toEqual({
      status: 403,
      body: expect.stringContaining('not among its admitted hosts'),
    });
  });

  test("opens the model route's host, until the model is revoked", async ({ expect }) => {
    const baseUrl = `http://${service('model', site.port)}/v1`;
    const { namespace, proxy } = await agentWith([], { modelRoutes: [{ name: 'coder', baseUrl }] });
    expect((await forward(proxy, baseUrl)).status).toBe(200);
    await deny(namespace, { models: ['coder'] });
    await expect.poll(async () => (await forward(proxy, baseUrl)).status).toBe(403);
  });

  test('carries all of a stream that the client half closes, and says when a host does not answer', async () => {
    const silent = service('silent', await freePort());
    const agent = await agentWith([service('bulk'), service('missing'), silent]);
    const { socket } = await tunnel(agent.proxy, service('bulk'));
    const sent = 'x'.repeat(8 * 2 ** 20);
    expect((await text(socket.end(sent))).length).toBe(sent.length);
    expect([await statusOf(agent.proxy, service('missing')), await statusOf(agent.proxy, silent)]).toEqual([
      502, 502,
    ]);
    expect(await refusedOn(agent)).toEqual([]);
  });

  test.each<[string, (agent: Agent) => Promise<unknown>, boolean]>([
    ['its host is revoked', ({ namespace }) => deny(namespace, { egress: ['cut.svc.localhost'] }), true],
    ['its address is denied', ({ namespace }) => deny(namespace, { egress: ['127.0.0.0/8'] }), false],
    ['the request is cancelled', ({ namespace, requestName }) => cancel(namespace, requestName), false],
    ['the request ends', ({ namespace, requestName }) => complete(namespace, requestName, {}), false],
  ])('closes an open tunnel when %s', async (_, withdraw, keepsOthers) => {
    const agent = await agentWith([service('cut'), service('kept')]);
    const [cut, kept] = await Promise.all([
      tunnel(agent.proxy, service('cut')),
      tunnel(agent.proxy, service('kept')),
    ]);
    expect([cut.status, kept.status]).toEqual([200, 200]);
    await Promise.all([once(cut.socket.resume(), 'close'), withdraw(agent)]);
    expect(await statusOf(agent.proxy, service('cut'))).toBeOneOf([403, 407]);
    if (keepsOthers) expect(await text(kept.socket.end('still here'))).toBe('still here');
  });
});

describe.concurrent('a gateway', () => {
  test('needs no API call for a known caller, and refuses everything once its cache is stale', async () => {
    const relay = await startRelay(() => cluster.apiUrl);
    const kubeconfig = await relay.kubeconfig(`${cluster.dir}/gateway.kubeconfig`);
    const gateway = await cluster.replica('gateway', [`--kubeconfig=${kubeconfig}`, '--stale-seconds=12']);
    const [agent] = await Promise.all([agentWith([service('cached')]), gateway.start()]);
    const proxy = Object.assign(new URL(agent.proxy), { port: new URL(gateway.proxyUrl).port });
    const both = async () => [
      (await askToken(agent.token, undefined, gateway.url)).status,
      await statusOf(proxy, service('cached')),
    ];
    expect(await both()).toEqual([200, 200]);
    const { socket } = await tunnel(proxy, service('cached'));

    relay.stall();
    expect(await both()).toEqual([200, 200]);
    await once(socket.resume(), 'close');
    expect(await both()).toEqual([503, 503]);
    await gateway.kill();
    relay.close();
  });

  test('knows an agent that its watch has not told of yet', async ({ onTestFinished }) => {
    const done = new AbortController();
    onTestFinished(() => done.abort());
    let delay = Promise.resolve();
    const cache = new Cache(admin, (selection, sink) => {
      const late = {
        put: (object: KubeObject) => void delay.then(() => sink.put(object as never)),
        remove: (object: KubeObject) => void delay.then(() => sink.remove(object)),
      };
      return watch(admin, selection, late, { signal: done.signal, onError: () => undefined });
    });
    const [{ namespace }] = await Promise.all([team(), cache.synced]);
    let catchUp = (): void => undefined;
    delay = new Promise((resolve) => (catchUp = resolve));

    const { name } = await launch(namespace, {});
    const found = cache.find(namespace, name);
    expect(await cache.find(namespace, 'dyn-nobody-a13f92')).toBeUndefined();
    expect(cache.agent(namespace, name)).toBeUndefined();
    catchUp();
    expect(await found).toMatchObject({ name, request: { name: 'worker' } });
  });

  test('serves HTTPS when it has a certificate', async () => {
    const { cert, key } = await cluster.pki.issue('gateway', { name: 'gateway', hosts: ['127.0.0.1'] });
    const gateway = await cluster.replica('gateway', [`--tls-cert=${cert}`, `--tls-key=${key}`]);
    await gateway.start();
    const url = `${gateway.url.replace('http:', 'https:')}/.well-known/jwks.json`;
    const keys = await run('curl', ['--silent', '--noproxy', '*', '--cacert', cluster.pki.caFile, url]);
    await gateway.kill();
    expect(JSON.parse(keys)).toEqual(publicKeys(cluster.keys.token));
  });

  test('slows down one agent and not the next, and counts it without naming either', async () => {
    const gateway = await cluster.replica('gateway', ['--rate-limit=1']);
    const [{ namespace }] = await Promise.all([team(), gateway.start()]);
    const [busy, calm] = await Promise.all([launch(namespace, {}, 'busy'), launch(namespace, {}, 'calm')]);
    const ask = async ({ token }: Agent) => (await askToken(token, undefined, gateway.url)).status;
    expect(new Set(await Promise.all(Array.from({ length: 60 }, () => ask(busy))))).toEqual(
      new Set([200, 429]),
    );
    expect(await ask(calm)).toBe(200);

    const metrics = await (await fetch(`${gateway.healthUrl}/metrics`)).text();
    await gateway.kill();
    expect(metrics).toContain('remit_gateway_responses_total{route="/token",status="429"}');
    expect(metrics).not.toContain(namespace);
  });
});
