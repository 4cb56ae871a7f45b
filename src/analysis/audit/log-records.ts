import { z } from 'zod';
import type { Revoked } from '../../api/decision.ts';
import { isRecord, opaque } from '../../api/fields.ts';
import type { AuditRecord } from '../../api/log.ts';
import { fieldName } from '../../api/parse.ts';
import { Phase } from '../../api/status.ts';
import { Verdict } from '../../signing/approval.ts';
import { StampedScope } from '../../signing/stamp.ts';
import { Losses } from '../recorded.ts';
import { Instant } from './period.ts';

const text = z.string();
const strings = z.array(text);
const policies = z.record(text, text);

const event = <Name extends AuditRecord['event'], Shape extends z.ZodRawShape>(name: Name, shape: Shape) =>
  z.object({
    event: z.literal(name),
    time: Instant,
    namespace: text,
    name: text,
    ...shape,
  });

/** The parts of `AuditRecord` that an audit reads. */
const LogRecord = z.discriminatedUnion('event', [
  event('admission', {
    caller: text,
    dryRun: z.boolean(),
    allowed: z.boolean(),
    admitted: StampedScope.nullable(),
    secrets: strings,
    refusals: z.array(z.object({ reason: text, field: text })),
    policies,
    situation: opaque().optional(),
  }),
  event('approval', { uid: text, approver: text, verdict: Verdict }),
  event('start', {
    uid: text,
    requester: text,
    root: text,
    ancestors: strings,
    image: text,
    admitted: StampedScope,
    secrets: strings,
    modelHost: text.optional(),
  }),
  event('revocation', { uid: text, revoked: Losses as z.ZodType<Revoked[]> }),
  event('end', { uid: text, phase: Phase, agent: text.optional() }),
]);

export type LogRecord = z.infer<typeof LogRecord>;
export type Logged<Event extends LogRecord['event']> = Extract<LogRecord, { event: Event }>;

const EVENTS: unknown[] = LogRecord.options.map(({ shape }) => shape.event.value);
const NAMES_AN_EVENT = new RegExp(String.raw`"event\\?"\s*:\s*\\?"(${EVENTS.join('|')})\\?"`);

/**
 * The record on a line, whatever kubectl or the container runtime has put before it. Undefined for any other line.
 * It throws for a damaged one, since skipping a start would hide an agent.
 */
export function recordOn(line: string): LogRecord | undefined {
  if (!NAMES_AN_EVENT.test(line)) return undefined;
  let json: unknown;
  try {
    json = JSON.parse(line.slice(line.indexOf('{')));
  } catch {
    throw new Error('the record is cut short, or is not one JSON object on one line');
  }
  if (!isRecord(json)) return undefined;
  // Docker's files, and most log collectors, wrap the line in an object of their own.
  const wrapped = json.event === undefined && (json.log ?? json.message);
  if (typeof wrapped === 'string') return recordOn(wrapped);
  if (!EVENTS.includes(json.event) || !(json.component === 'webhook' || json.component === 'reconciler'))
    return undefined;

  const { data, error } = LogRecord.safeParse(json);
  if (data) return data;
  throw new Error(error.issues.map(({ path, message }) => `${fieldName(path)}: ${message}`)[0]);
}
