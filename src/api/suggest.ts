import { closest, distance } from 'fastest-levenshtein';

/** The end of a message about an unknown name: the nearest known one, or else all of them. */
export function didYouMean(name: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const typed = name.slice(0, 64);
  const nearest = closest(typed, known);
  return distance(typed, nearest) <= Math.max(2, nearest.length / 2)
    ? `, did you mean "${nearest}"?`
    : ` (known: ${known.slice(0, 20).join(', ')})`;
}
