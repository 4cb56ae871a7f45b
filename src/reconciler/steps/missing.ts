import { sortedSet } from '../../api/lists.ts';
import { refusedIn } from '../../api/refused.ts';
import type { RequestStatus } from '../../api/status.ts';
import type { Change } from '../status.ts';
import type { Moment, Next } from '../step.ts';

const MAX_MISSING = 128;

export function addMissing(
  { observedMissingCapabilities: known = [] }: RequestStatus,
  more: string[],
): Change {
  const all = [...new Set([...known, ...more])].slice(0, MAX_MISSING);
  return all.length > 0 ? { observedMissingCapabilities: sortedSet(all) } : {};
}

/**
 * Copies what the gateway has refused. A run cannot end without the latest of it: the annotation is part of the
 * version that the final status is written against.
 */
export const noteRefusals = ({ request, status }: Moment): Next => ({
  change: addMissing(status, refusedIn(request.metadata)),
});
