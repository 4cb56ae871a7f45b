import type { z } from 'zod';
import { isRecord } from './fields.ts';
import { shorten } from './text.ts';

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
export const DOCUMENT_LIMITS = { values: 20_000, depth: 40, bytes: 384 * 1024 };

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
  if (excess) return { problems: [{ path, message: excess }] };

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

function excessOf(root: unknown): string | undefined {
  let values = 0;
  let bytes = 0;
  const visit = (value: unknown, depth: number): string | undefined => {
    if (++values > DOCUMENT_LIMITS.values) return `holds more than ${DOCUMENT_LIMITS.values} values`;
    if (depth > DOCUMENT_LIMITS.depth) return `is nested more than ${DOCUMENT_LIMITS.depth} levels deep`;
    if (typeof value === 'string') {
      if (!value.isWellFormed()) return 'holds text that is not valid Unicode';
      bytes += Buffer.byteLength(value);
      return bytes > DOCUMENT_LIMITS.bytes
        ? `holds more than ${DOCUMENT_LIMITS.bytes / 1024} KiB of text`
        : undefined;
    }
    if (typeof value === 'number' && !Number.isFinite(value))
      return `holds ${value}, which JSON cannot carry`;
    if (isRecord(value)) {
      for (const key in value) {
        const excess = visit(key, depth) ?? visit(value[key], depth + 1);
        if (excess) return excess;
      }
    } else if (Array.isArray(value)) {
      for (const item of value) {
        const excess = visit(item, depth + 1);
        if (excess) return excess;
      }
    }
    return undefined;
  };
  return visit(root, 0);
}
