import type { z } from 'zod';
import { storedBytes, shorten } from './text.ts';

export type Path = readonly PropertyKey[];

/** Something wrong with one field of a document. */
export interface Problem {
  path: Path;
  message: string;
  /** Where in the field's text, for an expression. */
  offset?: number;
}

export type Parsed<T> = { value: T; problems?: undefined } | { value?: undefined; problems: Problem[] };

/**
 * Checked before the schema, so that an oversized document costs no more than one at the limit. The text limit
 * leaves room, within etcd's 1.5 MiB, for the copies that kubectl and the status add.
 */
const LIMITS = { values: 20_000, depth: 40, bytes: 384 * 1024, storedBytes: 512 * 1024 };

const MAX_PROBLEMS = 20;

export function fieldName(path: Path): string {
  const steps = path.map((step) =>
    typeof step === 'number' ? `[${step}]` : `.${shorten(String(step), 64)}`,
  );
  return steps.join('').replace(/^\./, '');
}

/** Checks `input`, which stands at `path` in its document, and lists what is wrong with it. */
export function parse<T>(schema: z.ZodType<T>, input: unknown, path: Path): Parsed<T> {
  const excess = excessOf(input);
  if (excess) return { problems: [{ ...excess, path: [...path, ...excess.path] }] };

  const result = schema.safeParse(input, { error: sayRequired });
  if (result.success) return { value: result.data };

  const { issues } = result.error;
  const nulls = issues.filter(({ path }) => typeof path.at(-1) === 'string' && valueAt(input, path) === null);
  if (nulls.length > 0) {
    // The API server drops a null field before admission sees it, so a file must mean the same.
    const pruned = structuredClone(input);
    for (const { path } of nulls)
      Reflect.deleteProperty(valueAt(pruned, path.slice(0, -1)) as object, path.at(-1) ?? '');
    return parse(schema, pruned, path);
  }
  return {
    problems: issues.slice(0, MAX_PROBLEMS).map((issue) => ({
      path: [...path, ...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])],
      message: issue.message.replace(/^Invalid input: /, ''),
    })),
  };
}

const sayRequired: z.core.$ZodErrorMap = (issue) => (issue.input === undefined ? 'is required' : undefined);

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce(
    (value, step) => (value as Record<PropertyKey, unknown> | null | undefined)?.[step],
    root,
  );
}

function excessOf(root: unknown): Problem | undefined {
  let values = 0;
  let bytes = 0;
  const steps: PropertyKey[] = [];
  const whole = (message: string) => ({ path: [], message });

  function visit(value: unknown): Problem | undefined {
    if (++values > LIMITS.values) return whole(`holds more than ${LIMITS.values} values`);
    if (steps.length > LIMITS.depth) return whole(`is nested more than ${LIMITS.depth} levels deep`);
    if (typeof value === 'string' && (bytes += Buffer.byteLength(value)) > LIMITS.bytes)
      return whole(`holds more than ${LIMITS.bytes / 1024} KiB of text`);
    if (typeof value !== 'object' || value === null) {
      const message = flawIn(value);
      return message === undefined ? undefined : { path: [...steps], message };
    }
    for (const step of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      const inKey = typeof step === 'string' ? visit(step) : undefined;
      steps.push(step);
      const excess = inKey ?? visit((value as Record<PropertyKey, unknown>)[step]);
      steps.pop();
      if (excess) return excess;
    }
    return undefined;
  }

  const excess = visit(root);
  return !excess && 6 * bytes > LIMITS.storedBytes && storedBytes(root) > LIMITS.storedBytes
    ? whole(
        `takes more than ${LIMITS.storedBytes / 1024} KiB in Kubernetes, where <, >, & and control characters take six bytes each`,
      )
    : excess;
}

/** Why a plain value would not reach the agent as it was written. */
function flawIn(value: unknown): string | undefined {
  if (typeof value === 'string')
    return value.isWellFormed() ? undefined : 'holds text that is not valid Unicode';
  if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return undefined;
  return Number.isFinite(value)
    ? 'is too large a number to be kept exactly; put it in quotes'
    : `holds ${value}, which JSON cannot carry`;
}
