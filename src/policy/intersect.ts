import { describeDrop, refusal, type Dropped, type Items, type Refusal } from '../api/decision.ts';
import { byKind, KINDS } from '../scope/kinds.ts';
import type { Judge } from './judges.ts';
import type { Wish } from './wishes.ts';

export interface Intersection {
  admitted: Items;
  /** Every wish that was not granted, with the first objection to it. */
  withheld: (Dropped & Wish)[];
}

export function intersect(wishes: readonly Wish[], judges: readonly Judge[]): Intersection {
  const admitted = byKind((): string[] => []);
  const withheld: Intersection['withheld'] = [];

  function verdict(wish: Wish): (Dropped & Wish) | undefined {
    for (const judge of judges) {
      const objection = judge.objection(wish.kind, wish.item);
      if (objection) return { by: judge.by, ...wish, ...objection };
    }
    // Access goes with its workspace, and write access with read access.
    const basis =
      wish.kind === 'workspaceAccess' &&
      withheld.findLast(({ kind }) => kind === 'workspace' || kind === 'workspaceAccess');
    return basis
      ? { ...basis, ...wish, message: `it depends on ${basis.kind} ${basis.item}, which was dropped` }
      : undefined;
  }

  for (const wish of wishes) {
    const lost = verdict(wish);
    if (lost) withheld.push(lost);
    else admitted[wish.kind].push(wish.item);
  }
  for (const items of Object.values(admitted)) items.sort();
  return { admitted, withheld };
}

/** What the requester is told of: what can be done without is dropped, and the rest refuses the request. */
export function report(
  { withheld }: Intersection,
  strict: boolean,
): { dropped: Dropped[]; refusals: Refusal[] } {
  const dropped: Dropped[] = [];
  const refusals: Refusal[] = [];
  // Of the two levels of access, only the one that was asked for is worth a line.
  const askedAccess = withheld.findLast(({ kind }) => kind === 'workspaceAccess');
  for (const entry of withheld) {
    const { kind, item, by, policy, rule, message, field, otherwise } = entry;
    if (otherwise === 'ignore' || (kind === 'workspaceAccess' && entry !== askedAccess)) continue;
    if (otherwise === 'refuse') {
      const advice = 'the agent cannot run without it, so change it or ask an admin to allow it';
      refusals.push(
        refusal(KINDS[kind].refusal ?? 'ReferenceNotAllowed', field, `${describeDrop(entry)}; ${advice}`),
      );
      continue;
    }
    dropped.push({ kind, item, by, policy, rule, message });
    if (strict)
      refusals.push(
        refusal('ScopeNarrowed', field, `${describeDrop(entry)}; remove it, or turn off delegation.strict`),
      );
  }
  return { dropped, refusals };
}
