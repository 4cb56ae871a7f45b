import type { Value } from '../values.ts';

/**
 * Implementations by signature: `size(string): int`, `string.size(): int` or, for an operator, `+(int, int): int`.
 * `A` and `B` stand for any type. A receiver is passed as the first argument.
 *
 * A call pays for one pass over each string that it is given. Any other work it must charge for itself.
 */
export type Table = Record<string, (...operands: never[]) => Value>;

/** Writes a family of overloads once. */
export function forEach<T>(members: readonly T[], table: (member: T) => Table): Table {
  return Object.fromEntries(members.flatMap((member) => Object.entries(table(member))));
}
