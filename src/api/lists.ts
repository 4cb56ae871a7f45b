/** Sorted and without repeats: the form of every list in a scope. */
export const sortedSet = <T extends string>(items: Iterable<T>): T[] => [...new Set(items)].sort();

/** By code unit, so that the order is the same in every locale. */
export const byName = (a: { name: string }, b: { name: string }): number =>
  Number(a.name > b.name) - Number(a.name < b.name);

/** The index of each item whose key an earlier one has. */
export function repeats<T>(items: readonly T[], keyOf: (item: T) => unknown): number[] {
  const seen = new Set<unknown>();
  return items.flatMap((item, index) => (seen.size === seen.add(keyOf(item)).size ? [index] : []));
}
