import { z } from 'zod';
import { sortedSet } from '../../api/lists.ts';
import { ANNOTATION } from '../../api/names.ts';
import type { RequestStatus } from '../../api/status.ts';
import type { Change } from '../status.ts';
import type { Moment, Next } from '../step.ts';

const MAX_MISSING = 128;
const Refused = z.array(z.string().max(512));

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
export function noteRefusals({ request, status }: Moment): Next {
  const text = request.metadata.annotations?.[ANNOTATION.refused];
  try {
    return text ? { change: addMissing(status, Refused.parse(JSON.parse(text))) } : {};
  } catch {
    return {};
  }
}
