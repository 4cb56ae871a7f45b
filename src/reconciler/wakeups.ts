import { digest } from '../api/digest.ts';
import { ledgerName } from '../api/ledger.ts';
import type { RequestSpec, StoredRequest } from '../api/request.ts';
import { ledgers, namespacePolicies, namespaces, platformPolicies, projects } from '../api/resources.ts';
import { isFinal } from '../api/status.ts';
import { keyOf } from '../kube/store.ts';
import { type Caches, inputKey, type Listener } from './caches.ts';
import { hasPlace, isQueued, wakeQueued } from './steps/queue.ts';
import type { WorkQueue } from './work-queue.ts';
import type { World } from './world.ts';

/** All that an agent's descendants depend on. */
function standing(request: StoredRequest | undefined): string {
  if (!request?.status?.generatedAgent) return '';
  const { metadata, status } = request;
  const over =
    isFinal(status.phase) ||
    metadata.deletionTimestamp ||
    (request.spec as RequestSpec | undefined)?.cancellation?.requested;
  return over ? '' : digest(status.revoked);
}

/** Turns each change in the cluster into work on what it may affect. */
export function wakeups(
  world: World,
  caches: Caches,
  queues: Record<'requests' | 'inputs', WorkQueue>,
): Listener {
  const wakeAll = (namespace?: string) => world.requests.unsettled(namespace).forEach(world.wake);

  return {
    request(before, after) {
      if (after && (after.request ?? after.expiresAt)) queues.requests.add(keyOf(after));
      const was = before?.request;
      if (!was) return;
      const is = after?.request;
      const { namespace, uid } = before;
      const promised = world.memories.of(was).placed !== undefined;
      if (!is) world.memories.forget(uid);

      const isAhead = (request: StoredRequest) => hasPlace(request) || isQueued(request);
      if ((promised || isAhead(was)) && !(is && isAhead(is))) wakeQueued(world, namespace);
      if (standing(was) && standing(was) !== standing(is)) {
        const descends = ({ status }: StoredRequest) =>
          status?.admitted?.lineage.ancestors.some(({ request }) => request?.uid === uid);
        world.requests.unsettled(namespace).filter(descends).forEach(world.wake);
      }
      // It may have been counted, and have gone or failed before its admission was stored.
      const parent = (was.spec as RequestSpec | undefined)?.parent?.agentRef?.name;
      if (parent && !is)
        queues.inputs.add(inputKey({ ...ledgers, metadata: { name: ledgerName(namespace, parent) } }));
    },

    workload(uid) {
      const request = world.requests.withUid(uid)?.request;
      if (request) world.wake(request);
    },

    input(object, specChanged) {
      const { kind, metadata } = object;
      queues.inputs.add(inputKey(object));
      if (!specChanged) return;
      if (kind === platformPolicies.kind) wakeAll();
      if (kind === namespacePolicies.kind) wakeAll(metadata.namespace);
      if (kind === namespaces.kind) wakeAll(metadata.name);
      // Two projects can clash, and one can cease to.
      if (kind === projects.kind)
        for (const [key, other] of caches.inputs) if (other.kind === kind) queues.inputs.add(key);
    },
  };
}
