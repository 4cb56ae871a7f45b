import type { TaskInput } from '../api/manifest.ts';
import type { Answer, Outcome } from './outcome.ts';

/** Where an agent listens. Nothing that it says leads a call anywhere else. */
export interface Endpoint {
  host: string;
  port: number;
  /** The bearer token for an agent behind AuthBridge. It is asked for at each call, since a run can outlast one. */
  token?: () => string | undefined;
}

export interface RunOptions {
  /** Bounds every wait. Once it aborts, the call rejects with its reason. */
  signal: AbortSignal;
  /** Sees each completed answer, and returns a further prompt for the same conversation, or nothing to end it. */
  followUp?: (answer: Answer) => string | undefined;
}

export const authority = ({ host, port }: Endpoint): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;

export function authorization(endpoint: Endpoint): Record<string, string> {
  const token = endpoint.token?.()?.trim();
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/** What goes with the prompt, if anything does. */
export function attachment({ context, state, resultSchemas }: TaskInput): object | undefined {
  const given = Object.entries({ context, state, resultSchemas }).filter(
    ([, value = {}]) => Object.keys(value).length > 0,
  );
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

export async function withFollowUps(
  first: Outcome,
  { followUp }: RunOptions,
  turn: (prompt: string) => Promise<Outcome>,
): Promise<Outcome> {
  let outcome = first;
  while (outcome.kind === 'completed') {
    const prompt = followUp?.(outcome.answer);
    if (prompt === undefined) break;
    const next = await turn(prompt);
    // The task has run, so the caller must not hear that it is safe to send again.
    if (next.kind === 'undelivered') break;
    outcome = next;
  }
  return outcome;
}
