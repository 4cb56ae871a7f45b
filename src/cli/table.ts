import { printable } from '../api/text.ts';

export type Columns<Row> = Record<string, (row: Row) => string | null | readonly string[]>;

/** A longer cell pushes the rest of its own row aside, instead of widening every row. */
const MAX_WIDTH = 60;

/** As kubectl prints one. */
export function table<Row>(columns: Columns<Row>, rows: readonly Row[]): string[] {
  const cells = [
    Object.keys(columns),
    ...rows.map((row) =>
      Object.values(columns).map((cell) => printable([cell(row) ?? []].flat().join(',')) || '-'),
    ),
  ];
  const widths = Object.keys(columns).map((_, index) =>
    cells.reduce((widest, row) => {
      const width = row[index]?.length ?? 0;
      return width > MAX_WIDTH ? widest : Math.max(widest, width);
    }, 0),
  );
  return cells.map((row) =>
    row
      .map((cell, index) => cell.padEnd(widths[index] ?? 0))
      .join('   ')
      .trimEnd(),
  );
}

/** RFC 4180, with lists joined by "; ". */
export function csv<Row>(columns: Columns<Row>, rows: readonly Row[]): string[] {
  const line = (cells: string[]) => `${cells.map(csvCell).join(',')}\r`;
  return [
    line(Object.keys(columns)),
    ...rows.map((row) => line(Object.values(columns).map((cell) => [cell(row) ?? []].flat().join('; ')))),
  ];
}

/** A spreadsheet runs text that starts with one of these signs. Where its separator is ";", each part of a list starts a cell. */
function csvCell(text: string): string {
  const inert = printable(text).replace(/(^|;)([\s"]*)(?=[-=+@＝＋－＠])/g, "$1$2'");
  return /[",;]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
