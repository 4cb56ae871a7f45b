import { printable, shorten } from '../api/text.ts';

/** Messages quote users' text, and end up in warnings and logs. */
export function oneLine(message: string): string {
  return printable(shorten(message, 200));
}

export class CompileError extends Error {
  /** From 1. */
  readonly line: number;
  /** From 1. */
  readonly column: number;
  /** From 0, in the source. */
  readonly offset: number;

  constructor(message: string, source: string, offset: number) {
    super(oneLine(message));
    const before = source.slice(0, offset);
    this.offset = offset;
    this.line = before.split('\n').length;
    this.column = offset - before.lastIndexOf('\n');
  }
}

/** Ends an evaluation. Errors are ordinary values in CEL, and a stack trace would be most of their cost. */
export function fail(message: string): never {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  const error = new Error(message);
  Error.stackTraceLimit = stackTraceLimit;
  throw error;
}
