// A parent that spawns one subagent through the official MCP client, and once more if that one lacked something.
// Its argument is the input of spawn_subagent, as JSON. It prints each outcome on a line.

import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

const { REMIT_GATEWAY_URL = '', REMIT_TOKEN_FILE = '' } = process.env;

interface Input {
  delegation?: { requestedCapabilities?: string[]; requestedEgress?: string[] };
}

interface Outcome {
  requestName: string;
  phase: string;
  reason?: string;
  observedMissingCapabilities: string[];
}

const client = new Client({ name: 'parent', version: '1' }, { versionNegotiation: { mode: 'auto' } });
await client.connect(
  new StreamableHTTPClientTransport(new URL('/mcp', REMIT_GATEWAY_URL), {
    // Read for each call, since the kubelet renews the file.
    authProvider: { token: () => readFile(REMIT_TOKEN_FILE, 'utf8') },
  }),
);

async function call(name: string, input: Record<string, unknown>): Promise<Outcome> {
  const { structuredContent, isError } = await client.callTool({ name, arguments: input });
  if (isError) throw new Error((structuredContent as { message: string }).message);
  return structuredContent as Outcome;
}

async function run(input: Input): Promise<Outcome> {
  let outcome = await call('spawn_subagent', { ...input, idempotencyKey: randomUUID() });
  while (!['Completed', 'Failed', 'Cancelled'].includes(outcome.phase)) {
    outcome = await call('get_subagent_status', { requestName: outcome.requestName, waitSeconds: 50 });
  }
  console.log(JSON.stringify(outcome));
  return outcome;
}

/** A model would decide this. Asking is safe either way, since admission drops what is outside the pool. */
function widen(input: Input, missing: string[]): Input {
  const isCapability = (item: string) => /^(web|text)\./.test(item);
  const { requestedCapabilities = [], requestedEgress = [] } = input.delegation ?? {};
  const delegation = {
    ...input.delegation,
    requestedCapabilities: [...requestedCapabilities, ...missing.filter(isCapability)],
    requestedEgress: [...requestedEgress, ...missing.filter((item) => !isCapability(item))],
  };
  return { ...input, delegation };
}

const input = JSON.parse(process.argv[2] ?? '{}') as Input;
let outcome = await run(input);
if (outcome.reason === 'MissingCapability')
  outcome = await run(widen(input, outcome.observedMissingCapabilities));
await client.close();
process.exitCode = outcome.phase === 'Completed' ? 0 : 1;
