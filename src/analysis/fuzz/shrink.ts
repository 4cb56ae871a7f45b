import { isRecord } from '../../api/fields.ts';

/** Every way to make a JSON value smaller by one cut, the larger cuts first. */
function* cuts(value: unknown): Generator {
  if (Array.isArray(value)) {
    const items: unknown[] = value;
    for (const index of items.keys()) yield items.toSpliced(index, 1);
    for (const [index, item] of items.entries()) for (const cut of cuts(item)) yield items.with(index, cut);
  } else if (isRecord(value)) {
    for (const key of Object.keys(value))
      yield Object.fromEntries(Object.entries(value).filter(([other]) => other !== key));
    for (const [key, field] of Object.entries(value))
      for (const cut of cuts(field)) yield { ...value, [key]: cut };
  }
}

/** Cuts fields and elements for as long as the value still fails. Nothing can be taken from the result. */
export function shrink<T>(value: T, fails: (smaller: unknown) => smaller is T, from = 0): T {
  let index = 0;
  for (const smaller of cuts(value)) {
    // The cuts before one that worked have just been tried, so they wait for the next round.
    if (index >= from && fails(smaller)) return shrink(smaller, fails, index);
    index++;
  }
  return from > 0 ? shrink(value, fails) : value;
}
