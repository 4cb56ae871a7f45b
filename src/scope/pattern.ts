/** Whether a list of patterns grants (`allow`, `holds`, `pool`) or restricts (`deny`, `approvals`). Doubt favours restriction. */
export type Sense = 'grant' | 'restrict';

/** A compiled list of patterns. */
export interface Matcher {
  /** Whether one of them covers the item. Given a pattern instead, whether one of them covers all that it does. */
  covers(item: string): boolean;
  /** How many patterns one call may have to try, for the step budget. */
  cost: number;
}

/** `*` is any run of characters. Taking each piece at its first place is always right, so nothing backtracks. */
export function glob(pattern: string): (text: string) => boolean {
  const [head = '', ...middle] = pattern.split('*');
  const tail = middle.pop();
  if (tail === undefined) return (text) => text === pattern;
  return (text) => {
    if (!text.startsWith(head) || !text.endsWith(tail)) return false;
    let position = head.length;
    for (const piece of middle) {
      const found = text.indexOf(piece, position);
      if (found < 0) return false;
      position = found + piece.length;
    }
    return position <= text.length - tail.length;
  };
}

export const isLiteral = (pattern: string): boolean => !pattern.includes('*');

/** `beyondWildcards` picks out the items that only their own name can cover. */
export function nameMatcher(
  patterns: readonly string[],
  beyondWildcards?: (item: string) => boolean,
): Matcher {
  const literals = new Set(patterns.filter(isLiteral));
  const globs = patterns.filter((pattern) => !isLiteral(pattern)).map(glob);
  return {
    covers: (item) =>
      literals.has(item) || (!beyondWildcards?.(item) && globs.some((matches) => matches(item))),
    cost: 1 + globs.length,
  };
}
