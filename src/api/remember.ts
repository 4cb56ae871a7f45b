import { LRUCache } from 'lru-cache';

/** Caches a pure parser, since one item is compared with many rules. */
export function remember<T extends object | bigint>(
  parse: (text: string) => T | undefined,
): (text: string) => T | undefined {
  const cache = new LRUCache<string, T>({ max: 2048 });
  return (text) => {
    let parsed = cache.get(text);
    if (!parsed && (parsed = parse(text))) cache.set(text, parsed);
    return parsed;
  };
}
