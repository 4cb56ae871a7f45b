import { describeDrop, type Revoked } from '../../api/decision.ts';
import { digest } from '../../api/digest.ts';
import type { Manifest } from '../../api/manifest.ts';
import { revocations } from '../../resolve/revocation.ts';
import { isBakedIn } from '../../scope/holdings.ts';
import { type Change, conditionOf, no, yes } from '../status.ts';
import { failure, type Moment, type Next, type Step } from '../step.ts';

/** How often a policy that reads `now` is asked again. */
const CLOCK_TICK_MS = 3000;
const STOP_PENDING = 'ScopeRevoked';

function recordRevoked(revoked: Revoked[], manifest: Manifest): Change {
  const list = revoked.map(describeDrop).join('; ');
  if (revoked.length === 0)
    return {
      revoked: undefined,
      conditions: { Revoked: no('ScopeRestored', 'Policy allows all that was admitted again.') },
    };
  const Revoked = revoked.some((each) => isBakedIn(each, manifest))
    ? yes(STOP_PENDING, `The agent will be stopped, unless policy allows this again: ${list}`)
    : yes('ScopeWithdrawn', `The gateway no longer honours ${list}`);
  return { revoked, conditions: { Revoked } };
}

/** Keeps `status.revoked` in step with policy and with the parent. */
export const revoke: Step = async ({ request, status, admitted, manifest, now }, { views }) => {
  const { namespace, parent } = manifest;
  const isKnown = (revoked: Revoked[] | undefined) =>
    !revoked || digest(revoked) === digest(status.revoked ?? []);
  const revoked = await views.confirmed(
    { namespace, hasParent: parent !== undefined },
    (view) => revocations(view, { ...request, status }, admitted, now),
    isKnown,
  );
  const ticks = Object.values(views.cached.policies(namespace)).some((tier) =>
    tier.some(({ readsClock, enforced }) => readsClock && enforced),
  );
  return {
    change: revoked && !isKnown(revoked) ? recordRevoked(revoked, manifest) : undefined,
    wakeAt: ticks ? now + CLOCK_TICK_MS : undefined,
  };
};

/** Whether nothing may be started, because the pod would hold something revoked. */
export const holdsRevoked = ({ status }: Pick<Moment, 'status'>): boolean =>
  conditionOf(status, 'Revoked')?.reason === STOP_PENDING;

/** The grace lets an admin put right a mistake, or replace one policy by another, without losing running agents. */
export function stopRevoked(
  moment: Moment,
  { revocationGraceSeconds }: { revocationGraceSeconds: number },
): Next {
  if (!holdsRevoked(moment)) return {};
  const { status, manifest, now } = moment;
  const stopAt =
    Date.parse(conditionOf(status, 'Revoked')?.lastTransitionTime ?? '') + revocationGraceSeconds * 1000;
  if (now < stopAt) return { wakeAt: stopAt };
  const held = status.revoked?.filter((each) => isBakedIn(each, manifest)) ?? [];
  return { end: failure('ScopeRevoked', `Policy no longer allows ${held.map(describeDrop).join('; ')}`) };
}
