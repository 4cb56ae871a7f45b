import type { KubeObject, Sink } from '../api/resources.ts';
import type { Reference } from './client.ts';

export const keyOf = ({ namespace = '', name }: Reference): string => `${namespace}/${name}`;

export interface Store<T> extends Sink<T> {
  get(at: Reference): T | undefined;
  values(): IterableIterator<T>;
}

/** A sink that keeps whole objects of one kind, and says when one has come, changed or gone. */
export function store<T extends { metadata: Reference } = KubeObject>(
  onChange?: (object: T) => void,
): Store<T> {
  const objects = new Map<string, T>();
  return {
    get: (at) => objects.get(keyOf(at)),
    values: () => objects.values(),
    put(object) {
      objects.set(keyOf(object.metadata), object);
      onChange?.(object);
    },
    remove({ metadata }) {
      const last = objects.get(keyOf(metadata));
      objects.delete(keyOf(metadata));
      if (last) onChange?.(last);
    },
  };
}
