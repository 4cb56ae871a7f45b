import { ledgers, requests } from '../api/resources.ts';
import type { KubeClient } from '../kube/client.ts';
import { snapshot } from '../kube/watch.ts';
import { Inventory, viewSelections } from '../resolve/inventory.ts';
import type { ClusterView } from '../resolve/view.ts';
import { batched } from './batch.ts';

export interface Views {
  cached: ClusterView;
  /**
   * Asks the caches, and asks again of a live read unless their answer is the expected one. Watches of different kinds
   * lag differently, and a request must not lose anything to that.
   */
  confirmed<T>(
    about: { namespace: string; hasParent: boolean },
    ask: (view: ClusterView) => T,
    isExpected: (answer: T) => boolean,
  ): Promise<T>;
}

export function viewsOf(client: KubeClient, cached: ClusterView, fresh: () => boolean): Views {
  const live = batched(async (namespace, withParents: boolean[]) => {
    // These two can be long, and matter only to children.
    const selections = viewSelections(namespace).filter(
      ({ resource }) => withParents.includes(true) || (resource !== requests && resource !== ledgers),
    );
    const view = new Inventory();
    await snapshot(client, selections, view);
    return view;
  });

  return {
    cached,
    async confirmed({ namespace, hasParent }, ask, isExpected) {
      const answer = ask(cached);
      return fresh() && isExpected(answer) ? answer : ask(await live(namespace, hasParent));
    },
  };
}
