import {
  type CallToolRequestOptions,
  Client,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import type { Report } from '../../src/gateway/report.ts';
import type { ToolError } from '../../src/gateway/tool-error.ts';

/** What a tool gave: a report, or a refusal. */
export type Answer = Report & ToolError['output'] & { isError: boolean };

type Tool = (input: object, options?: CallToolRequestOptions) => Promise<Answer>;

export interface Parent {
  client: Client;
  spawn: Tool;
  status: Tool;
  cancel: Tool;
}

/** An agent that talks to a gateway through the official client, in the newest revision unless `legacy`. */
export async function parentAt(
  gatewayUrl: string,
  token: string,
  { headers = {}, legacy = false }: { headers?: Record<string, string>; legacy?: boolean } = {},
): Promise<Parent> {
  const client = new Client(
    { name: 'test', version: '1' },
    legacy ? {} : { versionNegotiation: { mode: 'auto' } },
  );
  const requestInit = { headers: { ...headers, authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', gatewayUrl), { requestInit }));
  // From here on the client checks each answer against the listed schema.
  await client.listTools();

  const tool =
    (name: string): Tool =>
    async (input, options) => {
      const { structuredContent, isError = false } = await client.callTool(
        { name, arguments: { ...input } },
        options,
      );
      return { ...(structuredContent as Answer), isError };
    };
  return {
    client,
    spawn: tool('spawn_subagent'),
    status: tool('get_subagent_status'),
    cancel: tool('cancel_subagent'),
  };
}
