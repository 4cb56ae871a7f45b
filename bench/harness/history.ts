import assert from 'node:assert/strict';
import { crds, GROUP, requests } from '../../src/api/resources.ts';
import type { StoredRequest } from '../../src/api/request.ts';
import type { RequestStatus } from '../../src/api/status.ts';
import { until } from '../../src/dev/until.ts';
import { isSettled } from '../../src/reconciler/status.ts';
import { admittedStatus } from '../../src/resolve/admitted.ts';
import { impersonated } from '../../src/resolve/caller.ts';
import { Inventory } from '../../src/resolve/inventory.ts';
import { review } from '../../src/resolve/review.ts';
import { agentsIn } from '../../test/support/agents-at-gateway.ts';
import type { TestCluster } from '../../test/support/cluster.ts';
import { inParallel, range } from './rounds.ts';
import { BASELINE, plainJob, sample, teamPolicy } from './samples.ts';

/** The status that the reconciler leaves on a Job that has completed. */
export async function finishedStatus(cluster: TestCluster, namespace: string): Promise<RequestStatus> {
  const { complete, read } = agentsIn(cluster);
  const { metadata } = await cluster.admin.create(requests, plainJob(namespace));
  await cluster.reconciler.start();
  await complete(namespace, metadata.name, {
    result: { summary: 'No findings. '.repeat(40), truncated: false },
  });
  const status = await until('a request to finish', async () => {
    const request = await read(namespace, metadata.name);
    return request && isSettled(request) && request.status;
  });
  await cluster.admin.delete(requests, metadata);
  await until('it to go', async () => !(await read(namespace, metadata.name)));
  await cluster.reconciler.stop();
  return status;
}

/**
 * Stores finished requests, each stamped by the webhook. Running them all would take many minutes, so the CRD goes
 * without its status subresource meanwhile, which lets a create carry a status.
 */
export async function storeFinished(
  cluster: TestCluster,
  namespaces: string[],
  each: number,
  like: RequestStatus,
): Promise<void> {
  const name = `${requests.plural}.${GROUP}`;
  const crd = await cluster.admin.get<{ spec: { versions: object[] } }>(crds, { name });
  const versions = crd?.spec.versions ?? [];
  const view = new Inventory([BASELINE, ...namespaces.map(teamPolicy)], { offline: true });
  const groups = ['system:masters'];
  const alice = cluster.as('alice', groups);

  function create(namespace: string, dryRun = false) {
    const { object } = sample(namespace);
    const decided = review(object, impersonated('alice', groups), {
      view,
      now: Date.now(),
      systemNamespace: '',
    });
    assert(decided.allowed);
    const status = { ...like, admitted: admittedStatus(decided) };
    return alice.create<StoredRequest>(requests, { ...object, status }, { dryRun });
  }

  async function takeStatusOnCreate(wanted: boolean): Promise<void> {
    const changed = wanted ? versions.map((version) => ({ ...version, subresources: undefined })) : versions;
    await cluster.admin.patch(crds, { name }, { spec: { versions: changed } });
    await until(
      'the CRD to change',
      async () => isSettled(await create(namespaces[0] ?? '', true)) === wanted,
    );
  }

  await takeStatusOnCreate(true);
  await inParallel(
    16,
    range(each).flatMap(() => namespaces),
    async (namespace) => assert(isSettled(await create(namespace))),
  );
  await takeStatusOnCreate(false);
}
