import { ANNOTATION, LINEAGE_LABEL } from '../api/names.ts';

const ADDED_BY_TOOLS = new Set<string>([
  ...Object.values(ANNOTATION),
  ...Object.values(LINEAGE_LABEL),
  'kubectl.kubernetes.io/last-applied-configuration',
]);

/** The labels or annotations that the author wrote. CEL sees only these, so it answers alike for a file and a stored object. */
export function ownKeys(entries: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !ADDED_BY_TOOLS.has(key)));
}
