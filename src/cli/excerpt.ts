import { LineCounter } from 'yaml';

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

/** Turns offsets into places. The lines are counted once, when the first is asked for. */
export function placesIn(file: string, text: string): (offset: number) => Place {
  const lines = new LineCounter();
  return (offset) => {
    if (lines.lineStarts.length === 0)
      for (const { index } of text.matchAll(/(?<![^\n])/g)) lines.addNewLine(index);
    const { line, col: column } = lines.linePos(offset);
    const source = text.slice(lines.lineStarts[line - 1], (lines.lineStarts[line] ?? Infinity) - 1);
    return { file, line, column, source };
  };
}

/** `file:line:column: message`, then the line with a caret under the column. */
export function excerpt({ file, line, column, source }: Place, message: string): string {
  const skipped = Math.max(0, column - 1 - CONTEXT);
  const shown = source.slice(skipped, column + CONTEXT).replaceAll('\t', ' ');
  const gutter = ' '.repeat(String(line).length);
  return `${file}:${line}:${column}: ${message}\n  ${line} | ${shown}\n  ${gutter} | ${' '.repeat(column - 1 - skipped)}^`;
}
