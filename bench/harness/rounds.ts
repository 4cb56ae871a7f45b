import PQueue from 'p-queue';

export const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

export const quantile = (values: readonly number[], fraction: number): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length * fraction)] ?? NaN;

/**
 * Runs the contenders in turn, so that a change in the machine's load meets them all, and gives the median of each
 * figure. The first `warmUp` rounds are thrown away.
 */
export async function interleave<Name extends string, Figure extends string>(
  { rounds, warmUp = 1 }: { rounds: number; warmUp?: number },
  contenders: Record<Name, () => Promise<Record<Figure, number>>>,
): Promise<Record<Name, Record<Figure, number>>> {
  const names = Object.keys(contenders) as Name[];
  const samples = names.map((name) => ({ name, taken: [] as Record<Figure, number>[] }));
  for (const round of range(warmUp + rounds)) {
    for (const { name, taken } of round % 2 ? samples.toReversed() : samples) {
      const figures = await contenders[name]();
      if (round >= warmUp) taken.push(figures);
    }
  }
  const medians = (taken: Record<Figure, number>[]) =>
    Object.fromEntries(
      (Object.keys(taken[0] ?? {}) as Figure[]).map((key) => [
        key,
        quantile(
          taken.map((each) => each[key]),
          0.5,
        ),
      ]),
    );
  return Object.fromEntries(samples.map(({ name, taken }) => [name, medians(taken)])) as Record<
    Name,
    Record<Figure, number>
  >;
}

export async function timed(work: () => Promise<unknown>): Promise<{ ms: number }> {
  const start = performance.now();
  await work();
  return { ms: performance.now() - start };
}

export const inParallel = <T, R>(
  concurrency: number,
  items: readonly T[],
  work: (item: T) => Promise<R>,
): Promise<R[]> => new PQueue({ concurrency }).addAll(items.map((item) => () => work(item)));
