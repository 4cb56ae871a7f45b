import type { Stage } from './stage.ts';

/** One line of the report. */
export interface Row {
  what: string;
  /** The figures behind `value`. */
  figures: string;
  value: number;
  /** Of `value`. Without it, `value` is a ratio. */
  unit?: string;
  /** Without one, the row is there for comparison. */
  goal?: { atMost: number } | { atLeast: number };
}

/** What each file of `bench/` exports. A wrong answer makes it throw. */
export type Measure = (stage: Stage) => AsyncIterable<Row>;

const number = (value: number) => Number(value.toPrecision(3)).toLocaleString('en');

export const ratio = (what: string, ours: number, theirs: number, unit: string, goal?: Row['goal']): Row => ({
  what,
  figures: `${number(ours)} / ${number(theirs)} ${unit}`,
  value: ours / theirs,
  goal,
});

export const amount = (what: string, value: number, unit: string, goal?: Row['goal']): Row => ({
  what,
  figures: '',
  value,
  unit,
  goal,
});

export const isMet = ({ value, goal }: Row): boolean =>
  !goal || ('atMost' in goal ? value <= goal.atMost : value >= goal.atLeast);

export function format(row: Row): string {
  const { what, figures, value, unit, goal } = row;
  const bound = goal && ('atMost' in goal ? `≤ ${goal.atMost}` : `≥ ${goal.atLeast}`);
  return [
    what.padEnd(68),
    figures.padStart(22),
    `${number(value)}${unit ? ` ${unit}` : '×'}`.padStart(10),
    bound ? `${bound.padEnd(7)} ${isMet(row) ? 'met' : 'MISSED'}` : '',
  ]
    .join('  ')
    .trimEnd();
}
