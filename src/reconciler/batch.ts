/**
 * Lets a burst share API calls. For each key one call runs at a time, for all who asked before it began,
 * so nobody is given an answer that is older than their question.
 */
export function batched<Result, Item = void>(
  call: (key: string, items: Item[]) => Promise<Result>,
): (key: string, item: Item) => Promise<Result> {
  const batches = new Map<string, { open: boolean; items: Item[]; result: Promise<Result> }>();

  return (key, item) => {
    const last = batches.get(key);
    if (last?.open) {
      last.items.push(item);
      return last.result;
    }
    const batch = {
      open: true,
      items: [item],
      result: Promise.allSettled([last?.result]).then(async (): Promise<Result> => {
        batch.open = false;
        try {
          return await call(key, batch.items);
        } finally {
          if (batches.get(key) === batch) batches.delete(key);
        }
      }),
    };
    batches.set(key, batch);
    return batch.result;
  };
}
