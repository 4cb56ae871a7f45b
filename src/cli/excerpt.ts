export interface Place {
  file: string;
  /** Both count from 1. */
  line: number;
  column: number;
  /** The whole line. */
  source: string;
}

/** How much of a long line is shown on either side of the caret. */
const CONTEXT = 100;

export function placeOf(file: string, text: string, offset: number): Place {
  const before = text.slice(0, offset);
  const start = before.lastIndexOf('\n') + 1;
  const source = /^[^\r\n]*/.exec(text.slice(start))?.[0] ?? '';
  return { file, line: before.split('\n').length, column: offset - start + 1, source };
}

/** `file:line:column: message`, then the line with a caret under the column. */
export function excerpt({ file, line, column, source }: Place, message: string): string {
  const skipped = Math.max(0, column - 1 - CONTEXT);
  const shown = source.slice(skipped, column + CONTEXT).replaceAll('\t', ' ');
  const gutter = ' '.repeat(String(line).length);
  return `${file}:${line}:${column}: ${message}\n  ${line} | ${shown}\n  ${gutter} | ${' '.repeat(column - 1 - skipped)}^`;
}
