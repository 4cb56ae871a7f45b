import { isDeepStrictEqual } from 'node:util';
import { FINALIZER } from '../api/names.ts';
import type { Metadata } from '../api/resources.ts';
import type { PatchOperation } from './protocol.ts';

/** What it takes to give these keys of the object at `path` these values; undefined means absent. The object need not exist. */
export function setKeys(
  path: string,
  current: object | null | undefined,
  wanted: Record<string, unknown>,
): PatchOperation[] {
  const present = (current ?? {}) as Record<string, unknown>;
  const changes = Object.entries(wanted).filter(
    ([key, value]) => present[key] !== value && !isDeepStrictEqual(present[key], value),
  );
  if (changes.length === 0) return [];
  if (!current) return [{ op: 'add', path, value: Object.fromEntries(changes) }];
  return changes.map(([key, value]) => {
    const pointer = `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    return value === undefined ? { op: 'remove', path: pointer } : { op: 'add', path: pointer, value };
  });
}

/** The parts of a request that only Remit may write. */
export interface Protected {
  annotations: Record<string, string | undefined>;
  labels: Record<string, string | undefined>;
  spec: Record<string, unknown>;
  finalizer: boolean;
}

/** Empty if the object is already as it must be, which is all that the validating webhook asks. */
export function enforce(
  { metadata, spec }: { metadata: Metadata; spec?: unknown },
  wanted: Protected,
): PatchOperation[] {
  const { finalizers = [] } = metadata;
  const finalize = wanted.finalizer && !finalizers.includes(FINALIZER);
  return [
    ...setKeys('/metadata/annotations', metadata.annotations, wanted.annotations),
    ...setKeys('/metadata/labels', metadata.labels, wanted.labels),
    ...(finalize ? setKeys('/metadata', metadata, { finalizers: [...finalizers, FINALIZER] }) : []),
    ...setKeys('/spec', spec as object | undefined, wanted.spec),
  ];
}

/** `/metadata/annotations/rossoctl.io~1task-hash` as `metadata.annotations[rossoctl.io/task-hash]`. */
export function fieldOf({ path }: PatchOperation): string {
  const steps = path
    .split('/')
    .slice(1)
    .map((step) => (step.includes('~1') ? `[${step.replaceAll('~1', '/')}]` : `.${step}`));
  return steps.join('').slice(1);
}

/** Each of `keys` with its value in `from`, if it has one. */
export function pick(
  keys: Record<string, string>,
  from: Record<string, string | undefined> = {},
): Record<string, string | undefined> {
  const picked: Record<string, string | undefined> = {};
  for (const key of Object.values(keys)) picked[key] = from[key];
  return picked;
}
