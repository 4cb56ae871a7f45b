import { isApiError } from '../kube/client.ts';
import type { Refused } from './tool-schemas.ts';

type Cause = Refused['refusals'][number];

/** These are about the parent or the cluster, and not about what was asked for. */
const FINAL = ['SpawnLimitReached', 'SpawnNotAllowed', 'UntrustedParent', 'NotFound'];

/** A call that is refused, with causes that a model can act on. */
export class ToolError extends Error {
  readonly output: Refused & { message: string; requestName?: string };

  constructor(refusals: Cause[], requestName?: string) {
    super(
      refusals
        .map(({ reason, field, message }) => [reason, field, message].filter(Boolean).join(': '))
        .join('\n'),
    );
    const final = refusals.some(({ reason }) => FINAL.includes(reason));
    this.output = { message: this.message, refusals, final, requestName };
  }
}

export const toolError = (reason: string, field: string, message: string, requestName?: string): ToolError =>
  new ToolError([{ reason, field, message }], requestName);

/** The same answer whether or not it exists, so that nobody learns of the requests of others. */
export const notFound = (name: string): ToolError =>
  toolError(
    'NotFound',
    'requestName',
    `you have no subagent ${name}; a finished one is deleted after a time`,
  );

/** The caller wrote arguments, not a request. */
const argumentOf = (field: string) => field.replace(/^spec\.?/, '').replace('image.containerImage', 'image');

/** The API server's refusal of a write, or undefined for a failure that says nothing about the request. */
export function refusalIn(error: unknown): ToolError | undefined {
  if (isApiError(error, 429)) return toolError('Unavailable', '', `nothing was created: ${error.message}`);
  if (!isApiError(error, 400, 403, 413, 422)) return undefined;
  const causes = error.causes.flatMap(({ reason, field = '', message = '' }) =>
    reason ? { reason, field: argumentOf(field), message } : [],
  );
  return causes.length > 0 ? new ToolError(causes) : toolError(error.reason || 'Refused', '', error.message);
}
