import { withStandIns } from '../analysis/audit/stand-ins.ts';
import { linesOf, workloadOf } from '../analysis/detail.ts';
import { generatedName } from '../api/envelope.ts';
import { requests } from '../api/resources.ts';
import type { Question, Trial } from '../dashboard/protocol.ts';
import type { KubeClient } from '../kube/client.ts';
import { impersonated, serviceAccountOf } from '../resolve/caller.ts';
import { Inventory } from '../resolve/inventory.ts';
import { reviewCreate } from '../resolve/review.ts';
import { itemsOf } from '../scope/kinds.ts';
import { readView } from './cluster-objects.ts';
import { parseDocuments } from './documents.ts';
import { objectOf, resourceOf } from './objects.ts';
import { viewOfDocuments } from './policy-files.ts';

const MAX_REQUESTS = 10;

/** Decides here, on what the cluster holds now, so that it takes no right to create or to impersonate. */
export function playground(client: KubeClient, defaultNamespace: string, systemNamespace: string) {
  return async ({ user, groups, request, policies }: Question): Promise<Trial[]> => {
    const submissions = parseDocuments(request, 'request')
      .filter((document) => resourceOf(document) === requests)
      .map((document) => objectOf(document, requests, defaultNamespace));
    if (submissions.length === 0 || submissions.length > MAX_REQUESTS)
      throw new Error(`Give from 1 to ${MAX_REQUESTS} documents of kind ${requests.kind}.`);

    return Promise.all(
      submissions.map(async ({ metadata, spec }): Promise<Trial> => {
        const { namespace = defaultNamespace } = metadata;
        const name = metadata.name || generatedName(metadata.generateName ?? '');
        const drafts = await viewOfDocuments(parseDocuments(policies, 'policies'), namespace);
        const view = new Inventory(
          withStandIns(
            await readView(client, namespace, serviceAccountOf(user) !== undefined),
            drafts.objects.map(({ object }) => object),
          ),
        );

        const review = reviewCreate(
          { metadata: { ...metadata, name, namespace }, spec },
          impersonated(user, groups),
          { view, now: Date.now(), systemNamespace },
        );
        const { allowed, dropped, refusals, warnings, audit } = review;
        return {
          namespace,
          name,
          allowed,
          workload: allowed ? workloadOf(review.manifest) : [],
          lines: allowed ? linesOf(itemsOf(review.manifest), dropped) : [],
          approvals: allowed ? review.approvals : [],
          refusals,
          warnings: [...warnings, ...audit],
        };
      }),
    );
  };
}
