import { originValidation } from '@modelcontextprotocol/fastify';
import { toNodeHandler } from '@modelcontextprotocol/node';
import {
  type CallToolResult,
  createMcpHandler,
  McpServer,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
  type Tool,
} from '@modelcontextprotocol/server';
import type { FastifyInstance } from 'fastify';
import { Counter } from '@prometheus-io/client';
import type { z } from 'zod';
import manifest from '../../package.json' with { type: 'json' };
import { fieldName, parse } from '../api/parse.ts';
import { messageOf, shorten } from '../api/text.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Caller } from './authenticate.ts';
import { Denial } from './denial.ts';
import type { Door } from './door.ts';
import type { Report } from './report.ts';
import type { SubagentTools } from './subagents.ts';
import { toolError, ToolError } from './tool-error.ts';
import { CancelInput, SpawnInput, StatusInput } from './tool-schemas.ts';
import type { Call } from './waits.ts';

/** A request's 384 KiB of text, with room for JSON's escapes. */
const BODY_LIMIT = 1024 * 1024;

/** One revision of MCP allows batches. A batch counts as one call, so it must stay small. */
const MAX_BATCH = 4;

interface Needs {
  door: Door;
  tools: SubagentTools;
  list: (caller: Caller) => Tool[];
  issuer: string;
}

/** What the route knows of a message, which the SDK carries to the handlers. */
type Envelope = Pick<Call, 'caller' | 'bytes'>;

type Handler = (call: Call, input: unknown) => Promise<Report>;

/** The SDK would check arguments too, but it answers in prose, and against the schema that it lists. */
const checked =
  <Input>(schema: z.ZodType<Input>, run: (call: Call, input: Input) => Promise<Report>): Handler =>
  (call, input) => {
    const { value, problems } = parse(schema, input, []);
    if (!problems) return run(call, value);
    throw new ToolError(
      problems.map(({ path, message }) => ({ reason: 'InvalidRequest', field: fieldName(path), message })),
    );
  };

function progressOf({ mcpReq }: ServerContext): Call['progress'] {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  return ({ requestName, phase, pendingApprovals }) => {
    if (progressToken === undefined) return;
    const message = `${requestName} is ${pendingApprovals.length > 0 ? 'waiting for approval' : phase}`;
    const params = { progressToken, progress: ++progress, message };
    // A client that has gone is noticed by the call's signal.
    mcpReq.notify({ method: 'notifications/progress', params }).catch(() => undefined);
  };
}

const resultOf = (output: object, isError: boolean): CallToolResult => ({
  content: [{ type: 'text', text: JSON.stringify(output) }],
  structuredContent: { ...output },
  isError,
});

/** MCP over Streamable HTTP at `/mcp`. It keeps no session, so any replica can take any message. */
export function serveMcp(
  app: FastifyInstance,
  { log, metrics }: Runtime,
  { door, tools, list, issuer }: Needs,
): void {
  const handlers = new Map<string, Handler>([
    ['spawn_subagent', checked(SpawnInput, tools.spawn)],
    ['get_subagent_status', checked(StatusInput, tools.status)],
    ['cancel_subagent', checked(CancelInput, tools.cancel)],
  ]);
  const outcomes = new Counter({
    name: 'remit_gateway_tool_calls_total',
    help: 'Tool calls, by outcome: ok, refused or unavailable.',
    labelNames: ['tool', 'outcome'],
    registers: [metrics],
  });

  async function callTool(tool: string, input: unknown, call: Call): Promise<CallToolResult> {
    const handler = handlers.get(tool);
    if (!handler)
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${shorten(tool, 64)}.`);
    try {
      const report = await handler(call, input);
      outcomes.inc({ tool, outcome: 'ok' });
      return resultOf(report, false);
    } catch (error) {
      // Kubernetes' own errors name addresses and accounts that are not the caller's business.
      if (!(error instanceof ToolError))
        log.warn({ tool, error: messageOf(error) }, 'could not answer a call');
      const { output } =
        error instanceof ToolError
          ? error
          : toolError('Unavailable', '', 'Kubernetes did not answer; try again');
      outcomes.inc({
        tool,
        outcome: output.refusals[0]?.reason === 'Unavailable' ? 'unavailable' : 'refused',
      });
      return resultOf(output, true);
    }
  }

  function serverFor(envelope: Envelope) {
    const { server } = new McpServer({ name: 'remit', version: manifest.version });
    server.registerCapabilities({ tools: { listChanged: false } });
    server.setRequestHandler('tools/list', () => ({ tools: list(envelope.caller) }));
    server.setRequestHandler('tools/call', ({ params }, context) =>
      callTool(params.name, params.arguments ?? {}, {
        ...envelope,
        signal: context.mcpReq.signal,
        progress: progressOf(context),
      }),
    );
    return server;
  }

  const handle = toNodeHandler(
    // Streaming sends the headers at once. Node's fetch gives up on a response that has none for 300 s.
    createMcpHandler(({ authInfo }) => serverFor(authInfo?.extra as Envelope), {
      responseMode: 'sse',
    }),
  );

  const onRequest = [originValidation([new URL(issuer).hostname]), door.admit];
  app.all('/mcp', { onRequest, bodyLimit: BODY_LIMIT }, async (request, reply) => {
    const { body = null } = request;
    if (Array.isArray(body) && body.length > MAX_BATCH)
      throw new Denial(400, 'invalid_request', `a batch holds at most ${MAX_BATCH} messages`);
    const caller = door.callerOf(request);
    // A body that is sent in chunks states no length, and is taken to be as large as it may be.
    const extra: Envelope = { caller, bytes: Number(request.headers['content-length'] ?? BODY_LIMIT) };
    const auth = { token: '', clientId: caller.name, scopes: [], extra };
    reply.hijack();
    await handle(Object.assign(request.raw, { auth }), reply.raw, body);
  });
}
