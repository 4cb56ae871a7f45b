import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { type WebSocket, WebSocketServer } from 'ws';
import { cancelA2a, probeA2a, resumeA2a, runA2a } from '../../../src/invoke/a2a.ts';
import { probeAcp, runAcp } from '../../../src/invoke/acp.ts';
import { KEPT_BYTES } from '../../../src/invoke/answer.ts';
import type { Answer } from '../../../src/invoke/outcome.ts';
import { a2aV03Agent } from '../../agents/a2a-v03.ts';
import { a2aV1Agent } from '../../agents/a2a-v1.ts';
import { acpAgent } from '../../agents/acp.ts';
import { type Behaviour, behaviour } from '../../agents/behaviour.ts';

const { signal } = new AbortController();
const patiently = { timeout: 30_000 };

async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(stop);
  return { host: '127.0.0.1', port: (server.address() as AddressInfo).port, path: '/acp', stop };
}

async function start(create: (behaviour: Behaviour) => Server) {
  const agent = behaviour();
  const server = create(agent);
  return { ...(await listen(server)), server, counts: agent.counts };
}

const A2A = [
  { name: 'A2A 0.3', create: a2aV03Agent, run: runA2a, probe: probeA2a },
  { name: 'A2A 1.0', create: a2aV1Agent, run: runA2a, probe: probeA2a },
];

describe.each([...A2A, { name: 'ACP', create: acpAgent, run: runAcp, probe: probeAcp }])(
  'an agent that speaks $name',
  ({ create, run, probe }) => {
    it('answers a task, which it runs once', async () => {
      const agent = await start(create);
      expect(await run(agent, { prompt: 'echo héllo\n🌍' }, { signal })).toEqual({
        kind: 'completed',
        answer: { content: 'héllo\n🌍', truncated: false, missingCapabilities: [] },
      });
      expect(agent.counts.runs).toBe(1);
    });

    it('gets the context, state and schemas that are not empty', async () => {
      const task = {
        prompt: 'attachment',
        context: { pr: 42 },
        state: {},
        resultSchemas: [{ type: 'object' }],
      };
      expect(await run(await start(create), task, { signal })).toMatchObject({
        answer: { content: '{"context":{"pr":42},"resultSchemas":[{"type":"object"}]}' },
      });
    });

    it('reports a structured result', async () => {
      const prompt = 'report {"summary": "2 findings", "content": {"count": 2}, "path": "out/report.md"}';
      expect(await run(await start(create), { prompt }, { signal })).toMatchObject({
        kind: 'completed',
        answer: { summary: '2 findings', content: '{"count":2}', path: 'out/report.md' },
      });
    });

    it("fails in Remit's words, with its own kept apart", async () => {
      const outcome = await run(await start(create), { prompt: 'fail private matter' }, { signal });
      expect(outcome).toMatchObject({
        kind: 'failed',
        reason: 'TaskFailed',
        message: expect.not.stringContaining('private'),
        answer: { content: 'private matter' },
      });
    });

    it('names the capabilities that it lacked', async () => {
      const prompt = 'missing github.contents.read api.github.com';
      expect(await run(await start(create), { prompt }, { signal })).toMatchObject({
        kind: 'failed',
        answer: { missingCapabilities: ['github.contents.read', 'api.github.com'] },
      });
    });

    it('takes follow-up turns in the same conversation', async () => {
      const followUp = ({ content }: Answer) => (content.includes('summary') ? undefined : 'Add a summary.');
      expect(await run(await start(create), { prompt: 'repair 3' }, { signal, followUp })).toMatchObject({
        answer: { content: '{"turn":3,"summary":"repaired"}' },
      });
    });

    it('may say 100 MB, of which the start and the result line are kept', async () => {
      const outcome = await run(await start(create), { prompt: 'huge 100000000' }, { signal });
      const { content, ...rest } = (outcome as { answer: Answer }).answer;
      expect(rest).toEqual({ summary: 'the end', truncated: true, missingCapabilities: [] });
      expect(content === 'x'.repeat(KEPT_BYTES)).toBe(true);
    });

    it('is probed without starting anything', async () => {
      const agent = await start(create);
      expect(await probe(agent, signal)).toBeUndefined();
      expect(agent.counts.runs).toBe(0);
    });

    it('has certainly not got a task while it is not listening', async () => {
      const agent = await start(create);
      agent.stop();
      expect(await probe(agent, signal)).toMatchObject({ detail: expect.stringContaining('ECONNREFUSED') });
      expect(await run(agent, { prompt: 'echo' }, { signal })).toMatchObject({ kind: 'undelivered' });
    });

    it('is never said not to have got a task because it went away before a follow-up', async () => {
      const agent = await start(create);
      const followUp = () => (agent.stop(), 'Again.');
      const { kind } = await run(agent, { prompt: 'echo once' }, { signal, followUp });
      expect(['completed', 'unknown']).toContain(kind);
    });

    it('is shown the bearer token on every call', async () => {
      const agent = await start(create);
      const seen = new Set();
      for (const event of ['request', 'upgrade'] as const) {
        agent.server.prependListener(event, ({ headers }: { headers: Record<string, unknown> }) =>
          seen.add(headers.authorization),
        );
      }
      await run({ ...agent, token: () => 'sesame\n' }, { prompt: 'slow 50' }, { signal });
      expect([...seen]).toEqual(['Bearer sesame']);
    });

    it('cannot hold up a caller that has given up, by working or by saying nothing', async () => {
      const busy = await start(create);
      const silent = await listen(createServer(() => undefined).on('upgrade', () => undefined));
      const caller = new AbortController();
      const calls = Promise.allSettled([
        run(busy, { prompt: 'slow 600000' }, caller),
        run(silent, { prompt: 'echo' }, caller),
        probe(silent, caller.signal),
      ]);
      await expect.poll(() => busy.counts.runs, patiently).toBe(1);
      const reason = new Error('Timed out.');
      caller.abort(reason);
      expect(await calls).toEqual(Array(3).fill({ status: 'rejected', reason }));
    });
  },
);

describe.each(A2A)('a task at an agent that speaks $name', ({ create }) => {
  /** Sends a task and stops following it, as a caller that is restarted does. */
  async function abandon(agent: Awaited<ReturnType<typeof start>>, prompt: string) {
    const caller = new AbortController();
    await runA2a(agent, { prompt }, { signal: caller.signal, onTask: (id) => caller.abort(id) }).catch(
      () => undefined,
    );
    return String(caller.signal.reason);
  }

  it('is resumed by its id without running again', async () => {
    const agent = await start(create);
    const id = await abandon(agent, 'slow 300');
    expect(await resumeA2a(agent, id, { signal })).toMatchObject({
      kind: 'completed',
      answer: { content: 'run 1' },
    });
  });

  it('keeps its context for follow-ups after it is resumed, and each has an id', async () => {
    const agent = await start(create);
    const onTask = vi.fn();
    const followUp = ({ content }: Answer) => (content.includes('summary') ? undefined : 'Add a summary.');
    const outcome = await resumeA2a(agent, await abandon(agent, 'repair 2'), { signal, followUp, onTask });
    expect(outcome).toMatchObject({ answer: { content: '{"turn":2,"summary":"repaired"}' } });
    expect(onTask).toHaveBeenCalledOnce();
  });

  it('is cancelled by its id', async () => {
    const agent = await start(create);
    const id = await abandon(agent, 'slow 600000');
    expect(await cancelA2a(agent, id, signal)).toBe(true);
    expect(agent.counts.cancelled).toBe(1);
    expect(await resumeA2a(agent, id, { signal })).toMatchObject({
      message: 'The task was cancelled at the agent.',
    });
  });

  it('has an unknown outcome once the agent has forgotten it', async () => {
    expect(await resumeA2a(await start(create), 'lost', { signal })).toMatchObject({ kind: 'unknown' });
  });

  it('fails when it waits for input', async () => {
    expect(await runA2a(await start(create), { prompt: 'ask Which branch?' }, { signal })).toMatchObject({
      kind: 'failed',
      reason: 'InputRequired',
      detail: 'Which branch?',
    });
  });

  it('is not needed for an agent that just replies', async () => {
    const onTask = vi.fn();
    const outcome = await runA2a(await start(create), { prompt: 'reply at once' }, { signal, onTask });
    expect(outcome).toMatchObject({ kind: 'completed', answer: { content: 'at once' } });
    expect(onTask).not.toHaveBeenCalled();
  });
});

describe('an A2A agent that is not built on the SDK', () => {
  const serve = (post: RequestListener, card: object = { protocolVersion: '0.2.6' }) =>
    listen(
      createServer((request, response) => {
        if (request.method === 'POST') post(request, response);
        else if (request.url === '/.well-known/agent.json') response.end(JSON.stringify(card));
        else response.writeHead(404).end();
      }),
    );
  const answering =
    (result: (url?: string) => object): RequestListener =>
    (request, response) =>
      void json(request).then((call) =>
        response.end(
          JSON.stringify({ jsonrpc: '2.0', id: (call as { id: number }).id, result: result(request.url) }),
        ),
      );
  const task = (id: string, ...artifacts: object[][]) => ({
    kind: 'task',
    id,
    contextId: 'c',
    status: { state: 'completed' },
    artifacts: artifacts.map((parts) => ({ artifactId: 'a', parts })),
  });
  const send = async (agent: ReturnType<typeof serve>) => runA2a(await agent, { prompt: 'go' }, { signal });

  it('is called at its own address, whatever an old card at the old path says', async () => {
    const elsewhere = vi.fn();
    const { port } = await listen(createServer(elsewhere));
    const path = `//127.0.0.1:${port}/rpc?x=1`;
    const echoPath = answering((text) => task('1', [{ kind: 'text', text }]));
    const agent = serve(echoPath, { protocolVersion: '0.2.6', url: `http://127.0.0.1:${port}${path}` });
    expect(await send(agent)).toMatchObject({ answer: { content: path } });
    expect(elsewhere).not.toHaveBeenCalled();
  });

  it('cannot redirect the call', async () => {
    const elsewhere = vi.fn();
    const { port } = await listen(createServer(elsewhere));
    const agent = serve((_, response) =>
      response.writeHead(307, { location: `http://127.0.0.1:${port}/` }).end(),
    );
    expect(await send(agent)).toMatchObject({ reason: 'ProtocolError' });
    expect(elsewhere).not.toHaveBeenCalled();
  });

  it('is not ready while it shows its card and refuses calls', async () => {
    const agent = serve((_, response) => response.writeHead(401).end());
    expect(await probeA2a(await agent, signal)).toMatchObject({ detail: '/ answered with HTTP 401' });
  });

  it('is not sent a task again that it answered with an HTTP refusal', async () => {
    const agent = serve((_, response) => response.writeHead(429).end());
    expect(await send(agent)).toMatchObject({ kind: 'failed', detail: '/ answered with HTTP 429' });
  });

  it.each<[string, RequestListener]>([
    ['hangs up', ({ socket }) => socket.destroy()],
    ['answers 500', (_, response) => response.writeHead(500).end('\u001b[31m'.repeat(10_000))],
    ['answers with something that is not JSON', (_, response) => response.end(Buffer.of(0xff, 0xfe))],
  ])('may have run the task if it %s', async (_, post) => {
    expect(await send(serve(post))).toMatchObject({
      kind: 'unknown',
      detail: expect.stringMatching(/^\P{Cc}{1,500}$/u),
    });
  });

  it('cannot fill memory with a reply that never ends', async () => {
    const agent = serve((_, response) => {
      const more = () => response.write('[1],'.repeat(100_000));
      response.on('drain', more);
      more();
    });
    expect(await send(agent)).toMatchObject({ kind: 'failed', reason: 'ResultTooLarge' });
  });

  it('cannot put a long task id into a status', async () => {
    expect(await send(serve(answering(() => task('x'.repeat(5000)))))).toMatchObject({
      reason: 'ProtocolError',
    });
  });

  it('has its parts read in order, with links passed on and files left out', async () => {
    const text = (text: string) => ({ kind: 'text', text });
    const result = task(
      '1',
      [text('in '), text('pieces'), { kind: 'data', data: { n: 1 } }, text('after')],
      [
        { kind: 'file', file: { uri: 'http://127.0.0.1:1/report' } },
        { kind: 'file', file: { bytes: 'AAAA' } },
      ],
    );
    expect(await send(serve(answering(() => result)))).toMatchObject({
      answer: { content: 'in pieces\n{"n":1}\nafter\nhttp://127.0.0.1:1/report', truncated: true },
    });
  });
});

describe('an ACP agent', () => {
  /** Opens a session by the book, and leaves the turn to `onPrompt`. */
  function serve(onPrompt: (socket: WebSocket, id: number) => void, protocolVersion = 1) {
    const server = createServer();
    new WebSocketServer({ server }).on('connection', (socket) =>
      socket.on('message', (frame: Buffer) => {
        const { id, method } = JSON.parse(String(frame)) as { id: number; method?: string };
        if (method === 'session/prompt') onPrompt(socket, id);
        else if (method)
          socket.send(JSON.stringify({ jsonrpc: '2.0', id, result: { protocolVersion, sessionId: 's' } }));
      }),
    );
    return listen(server);
  }
  const send = async (agent: ReturnType<typeof serve>) => runAcp(await agent, { prompt: 'go' }, { signal });

  it('is refused a permission, for this once', async () => {
    expect(await runAcp(await start(acpAgent), { prompt: 'permission' }, { signal })).toMatchObject({
      answer: { content: '{"outcome":{"outcome":"selected","optionId":"id of reject_once"}}' },
    });
  });

  it('is told to stop when the caller gives up', async () => {
    const agent = await start(acpAgent);
    const caller = new AbortController();
    const run = runAcp(agent, { prompt: 'slow 600000' }, caller);
    await expect.poll(() => agent.counts.runs, patiently).toBe(1);
    caller.abort();
    await expect(run).rejects.toThrow('aborted');
    await expect.poll(() => agent.counts.cancelled, patiently).toBe(1);
  });

  it('may have run the task if it hangs up in mid-turn', async () => {
    expect(await send(serve((socket) => socket.terminate()))).toMatchObject({ kind: 'unknown' });
  });

  it('gets no task if it speaks another version', async () => {
    const onPrompt = vi.fn();
    expect(await send(serve(onPrompt, 2))).toMatchObject({
      kind: 'undelivered',
      detail: expect.stringContaining('version 2'),
    });
    expect(onPrompt).not.toHaveBeenCalled();
  });

  it('cannot fill memory with one message', async () => {
    expect(await send(serve((socket) => socket.send('x'.repeat(17_000_000))))).toMatchObject({
      reason: 'ResultTooLarge',
    });
  });

  it("cannot write to the caller's log", async () => {
    const printed = vi.spyOn(console, 'error');
    onTestFinished(() => printed.mockRestore());
    const agent = serve((socket, id) => {
      const junk = [
        { id: 'forged', result: 1 },
        { method: 'session/update', params: 1 },
        { id: {}, method: 1 },
        {},
      ];
      for (const message of [...junk, { id, result: { stopReason: 'end_turn' } }]) {
        socket.send(JSON.stringify({ jsonrpc: '2.0', ...message }));
      }
    });
    expect(await send(agent)).toMatchObject({ kind: 'completed' });
    expect(printed).not.toHaveBeenCalled();
  });
});
