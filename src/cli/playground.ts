import { withStandIns } from '../analysis/audit/stand-ins.ts';
import { linesOf, workloadOf } from '../analysis/detail.ts';
import { generatedName } from '../api/envelope.ts';
import {
  ledgers,
  namespacePolicies,
  namespaces,
  platformPolicies,
  projects,
  requests,
  SANDBOX_VERSIONS,
  sandboxes,
  crds,
  SANDBOX_CRD,
} from '../api/resources.ts';
import type { Question, Trial } from '../dashboard/protocol.ts';
import type { KubeClient } from '../kube/client.ts';
import { impersonated, serviceAccountOf } from '../resolve/caller.ts';
import { selectionsOf, Inventory } from '../resolve/inventory.ts';
import { reviewCreate } from '../resolve/review.ts';
import { itemsOf } from '../scope/kinds.ts';
import { readCluster } from './cluster-objects.ts';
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
    // Only an agent's request depends on other requests and on ledgers.
    const kinds = [
      platformPolicies,
      namespacePolicies,
      namespaces,
      projects,
      ...(serviceAccountOf(user) ? [requests, ledgers] : []),
    ];

    return Promise.all(
      submissions.map(async ({ metadata, spec }): Promise<Trial> => {
        const { namespace = defaultNamespace } = metadata;
        const name = metadata.name || generatedName(metadata.generateName ?? '');
        const drafts = await viewOfDocuments(parseDocuments(policies, 'policies'), namespace);
        const view = new Inventory(
          withStandIns(
            await readCluster(client, selectionsOf(kinds, namespace)),
            drafts.objects.map(({ object }) => object),
          ),
        );
        // Discovery is open to all, and reading CRDs is not.
        const served = await Promise.all(
          SANDBOX_VERSIONS.map((version) => client.serves(sandboxes(version))),
        );
        if (served.includes(true)) view.put({ ...crds, metadata: { name: SANDBOX_CRD } });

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
