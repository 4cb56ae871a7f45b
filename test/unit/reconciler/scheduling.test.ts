import { setImmediate as turn } from 'node:timers/promises';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Manifest } from '../../../src/api/manifest.ts';
import { batched } from '../../../src/reconciler/batch.ts';
import { turns } from '../../../src/reconciler/steps/queue.ts';
import { workQueue } from '../../../src/reconciler/work-queue.ts';

function queueOf(work: (key: string) => Promise<number | undefined>) {
  const stopped = new AbortController();
  const errors: unknown[] = [];
  onTestFinished(() => stopped.abort());
  return {
    ...workQueue(work, { signal: stopped.signal, onError: (_, error) => errors.push(error) }),
    errors,
    stopped,
  };
}

function gate() {
  let open = () => {};
  const opened = new Promise<undefined>((resolve) => (open = () => resolve(undefined)));
  return { open, opened };
}

describe('the work queue', () => {
  test('runs a key once more, not at once, when it is added while it runs', async () => {
    const { open, opened } = gate();
    const work = vi.fn(() => opened);
    const queue = queueOf(work);
    queue.add('a/x');
    await turn();
    queue.add('a/x');
    queue.add('a/x');
    await turn();
    expect(work).toHaveBeenCalledTimes(1);
    open();
    await queue.idle();
    await turn();
    expect(work).toHaveBeenCalledTimes(2);
  });

  test('tries again after a failure, and again at the time that the work names', async () => {
    const work = vi
      .fn()
      .mockRejectedValueOnce('broken')
      .mockResolvedValueOnce(Date.now() + 100)
      .mockResolvedValue(undefined);
    const queue = queueOf(work);
    queue.add('a/x');
    await expect.poll(() => work.mock.calls, { timeout: 30_000 }).toHaveLength(3);
    expect(queue.errors).toEqual(['broken']);
  });

  test('serves a namespace while every call of another hangs', async () => {
    const { opened } = gate();
    const work = vi.fn((key: string) => (key.startsWith('stuck/') ? opened : Promise.resolve(undefined)));
    const queue = queueOf(work);
    for (let index = 0; index < 500; index++) queue.add(`stuck/${index}`);
    queue.add('other/x');
    await turn();
    expect(work).toHaveBeenCalledWith('other/x');
  });

  test('starts nothing once it is stopped', async () => {
    const { open, opened } = gate();
    const work = vi.fn(() => opened);
    const queue = queueOf(work);
    for (let index = 0; index < 100; index++) queue.add(`a/${index}`);
    await turn();
    const started = work.mock.calls.length;
    queue.stopped.abort();
    open();
    await queue.idle();
    await turn();
    expect(started).toBeLessThan(100);
    expect(work).toHaveBeenCalledTimes(started);
  });
});

test('a batched call is shared only by those who asked before it began, and a failure is not passed on', async () => {
  const { open, opened } = gate();
  const call = batched(async (_, items: number[]) => {
    await opened;
    if (items.includes(1)) throw new Error('first');
    return items;
  });
  const early = [call('k', 1), call('k', 2)];
  await turn();
  const late = [call('k', 3), call('k', 4), call('other', 5)];
  open();
  expect(await Promise.allSettled(early)).toMatchObject([{ status: 'rejected' }, { status: 'rejected' }]);
  expect(await Promise.all(late)).toEqual([[3, 4], [3, 4], [5]]);
});

test('places go to the longest waiting, fill both limits and pass neither', async () => {
  const contenders = fc.array(
    fc.record({ environment: fc.constantFrom('a', 'b', undefined), waits: fc.boolean() }),
  );
  const limit = fc.integer({ min: 1, max: 6 });
  await fc.assert(
    fc.property(contenders, limit, limit, (all, maxConcurrent, perEnvironment) => {
      const entries = all.map(({ environment, waits }, index) => ({
        name: String(index),
        since: waits ? index + 1 : undefined,
        environment,
        manifest: {
          limits: { maxConcurrent },
          launch: environment && { environment, maxConcurrent: perEnvironment },
        } as Manifest,
      }));
      const limits = turns(entries.toReversed());
      const placed = entries.filter(({ since }) => since === undefined);
      for (const entry of entries.filter(({ since }) => since !== undefined)) {
        const alike = placed.filter(({ environment }) => environment && environment === entry.environment);
        const fits = placed.length < maxConcurrent && alike.length < perEnvironment;
        expect(limits.get(entry.name) === undefined).toBe(fits);
        if (fits) placed.push(entry);
      }
    }),
    { seed: 1 },
  );
});
