import { ancestorsLive } from '../../resolve/caller.ts';
import { cancelled, type Step } from '../step.ts';

/** A child lives only while all its ancestors do. */
export const followAncestors: Step = async (
  { admitted: { lineage }, manifest: { namespace } },
  { views },
) => {
  if (!lineage.ancestors.some(({ request }) => request)) return {};
  const alive = await views.confirmed(
    { namespace, hasParent: true },
    (view) => ancestorsLive(view, namespace, lineage),
    (cached) => cached,
  );
  return alive ? {} : { end: cancelled('ParentEnded', 'Its parent, or an agent above that, has ended.') };
};
