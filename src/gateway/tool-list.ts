import type { Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import type { Kind } from '../api/decision.ts';
import { valueAt } from '../api/parse.ts';
import type { Offer, Pool } from '../policy/pool.ts';
import { type Launchable, qualifiedName } from '../resolve/environments.ts';
import { CancelInput, Output, SpawnInput, StatusInput } from './tool-schemas.ts';

interface Schema {
  description?: string;
  properties?: Record<string, Schema>;
  items?: Schema;
  enum?: string[];
  maxItems?: number;
}

/** Without `$schema`, which older clients' validators do not know. */
function jsonSchema(schema: z.ZodType): Tool['inputSchema'] {
  const { $schema, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return rest as Tool['inputSchema'];
}

const outputSchema = jsonSchema(Output);

const SPAWN: Tool = {
  name: 'spawn_subagent',
  description:
    'Runs a task in a new agent, and waits for its result or gives a handle. The subagent holds only what you ask for, less what policy drops. If the phase is not final, call get_subagent_status: do not spawn again.',
  inputSchema: jsonSchema(SpawnInput),
  outputSchema,
  annotations: { destructiveHint: false },
};

const OTHERS: Tool[] = [
  {
    name: 'get_subagent_status',
    description:
      'Says how one of your subagents stands, with its result if it has ended. It can wait for that.',
    inputSchema: jsonSchema(StatusInput),
    outputSchema,
    annotations: { readOnlyHint: true, openWorldHint: false },
  },
  {
    name: 'cancel_subagent',
    description: 'Stops one of your subagents, and all of its own.',
    inputSchema: jsonSchema(CancelInput),
    outputSchema,
    annotations: { idempotentHint: true, openWorldHint: false },
  },
];

/** The argument that asks for each kind. */
const ARGUMENTS: Partial<Record<Kind, [group: string, field: string]>> = {
  capabilities: ['delegation', 'requestedCapabilities'],
  credentials: ['delegation', 'requestedCredentials'],
  egress: ['delegation', 'requestedEgress'],
  workspace: ['delegation', 'workspace'],
  workspaceAccess: ['delegation', 'workspaceAccess'],
  skills: ['agent', 'skills'],
  model: ['agent', 'modelRef'],
};

function narrow(group: Schema, field: string, { entries, literal }: Offer): void {
  const { properties = {} } = group;
  const schema = properties[field] ?? {};
  if (!literal) schema.description = `${schema.description ?? ''} Your pool: ${entries.join(', ')}.`;
  else if (entries.length > 0) (schema.items ?? schema).enum = entries;
  // An empty enum is not a valid schema.
  else if (schema.items) schema.maxItems = 0;
  else Reflect.deleteProperty(properties, field);
}

/** The tools as one caller sees them. The schema guides a model; admission decides whatever is sent. */
export function toolsFor(pool: Pool, environments: Required<Launchable>[]): Tool[] {
  const inputSchema = structuredClone(SPAWN.inputSchema);
  for (const [kind, [group, field]] of Object.entries(ARGUMENTS)) {
    const offer = pool[kind as Kind];
    const entries = kind === 'workspaceAccess' ? ['none', ...offer.entries] : offer.entries;
    narrow(valueAt(inputSchema, ['properties', group]) as Schema, field, { ...offer, entries });
  }

  const names = environments.map(({ launch }) => qualifiedName(launch));
  narrow(inputSchema as Schema, 'environment', { entries: names, literal: true });
  const menu = environments.map(({ launch }) => `${qualifiedName(launch)} runs ${launch.agent}`).join('; ');
  const description = `${SPAWN.description ?? ''}${menu && ` With an environment, give only the task: ${menu}.`}`;
  return [{ ...SPAWN, description, inputSchema }, ...OTHERS];
}
