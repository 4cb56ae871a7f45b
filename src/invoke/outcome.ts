import { messageOf, printable, shorten } from '../api/text.ts';

/** What an agent said. All of it is the agent's own text. */
export interface Answer {
  summary?: string;
  /** Well-formed text of at most `KEPT_BYTES`. Structured content is here as JSON. */
  content: string;
  /** Whether the agent said more than `content`. */
  truncated: boolean;
  /** A file that the agent says it wrote, relative to the workspace. */
  path?: string;
  missingCapabilities: string[];
}

export interface Trouble {
  /** In Remit's words, so it is safe to show for a sensitive task. */
  message: string;
  /** Short and printable, but it may quote the agent: leave it out for a sensitive task. */
  detail?: string;
}

export type FailureReason = 'TaskFailed' | 'InputRequired' | 'ResultTooLarge' | 'ProtocolError';

export type Outcome =
  | { kind: 'completed'; answer: Answer }
  /** The task was delivered, and did not succeed. */
  | ({ kind: 'failed'; reason: FailureReason; answer?: Answer } & Trouble)
  /** The task has certainly not started. Sending it again is not a retry. */
  | ({ kind: 'undelivered' } & Trouble)
  /** The task may have started, finished or still be running. */
  | ({ kind: 'unknown' } & Trouble);

export function trouble(message: string, cause?: unknown): Trouble {
  const detail = cause === undefined ? '' : shorten(messageOf(cause).trim(), 2000);
  return detail ? { message, detail: shorten(printable(detail.toWellFormed()), 500) } : { message };
}

export const undelivered = (message: string, cause?: unknown): Outcome => ({
  kind: 'undelivered',
  ...trouble(message, cause),
});

export const unknown = (message: string, cause?: unknown): Outcome => ({
  kind: 'unknown',
  ...trouble(message, cause),
});

export const failed = (
  reason: FailureReason,
  message: string,
  cause?: unknown,
  answer?: Answer,
): Outcome => ({
  kind: 'failed',
  reason,
  ...trouble(message, cause),
  ...(answer && { answer }),
});

export const tooLarge = ({ message }: Error): Outcome =>
  failed('ResultTooLarge', `${message} Write large results to the workspace.`);
