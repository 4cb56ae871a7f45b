import { isDeepStrictEqual } from 'node:util';
import type { Refusal } from '../api/decision.ts';
import { type Ledger, ledgerName, type LedgerSpec } from '../api/ledger.ts';
import type { StoredRequest } from '../api/request.ts';
import { ledgers, requests } from '../api/resources.ts';
import { type Admitted, isFinal } from '../api/status.ts';
import type { KubeClient } from '../kube/client.ts';
import { batched } from './batch.ts';
import { charged, type Child, isEmpty, nextExpiry, pruned, released, without } from './ledger.ts';
import type { RequestCache } from './request-cache.ts';

export interface LedgerKeeper {
  /** Counts a child against its parent's caps, exactly. Gives the caps that it would pass. */
  charge(request: StoredRequest, admitted: Admitted): Promise<Refusal[]>;
  release(request: StoredRequest, completed: boolean): Promise<void>;
  /** Drops what has expired, and children that are gone without having been released. Gives the time to do so again. */
  tidy(ledger: Ledger): Promise<number | undefined>;
}

type Owner = Pick<LedgerSpec, 'namespace' | 'parent'>;
type Edit = (ledger: LedgerSpec, now: number) => LedgerSpec;

function childOf({ metadata }: StoredRequest, admitted: Admitted | undefined): (Child & Owner) | undefined {
  const parent = admitted?.manifest.parent;
  if (!parent || !admitted.spawn) return undefined;
  const { namespace, uid } = metadata;
  return { namespace, parent: parent.name, uid, session: parent.session, terms: admitted.spawn };
}

export function ledgerKeeper(client: KubeClient, cache: RequestCache): LedgerKeeper {
  /** Reads live and writes under a precondition, so no count is lost even between two leaders. */
  const write = batched(async (name, edits: (Owner & { edit: Edit })[]) => {
    const now = Date.now();
    const stored = await client.get<Ledger>(ledgers, { name });
    const { namespace = '', parent = '' } = edits[0] ?? {};
    const before = stored?.spec ?? { namespace, parent, recent: [], active: [], sessions: [] };
    const spec = edits.reduce((ledger, { edit }) => edit(ledger, now), pruned(before, now));
    if (isEmpty(spec)) {
      if (stored)
        await client.delete(ledgers, { name }, { resourceVersion: stored.metadata.resourceVersion });
    } else if (!stored) await client.create(ledgers, { metadata: { name }, spec });
    else if (!isDeepStrictEqual(spec, before)) await client.replace(ledgers, { ...stored, spec });
  });
  const update = ({ namespace, parent }: Owner, edit: Edit) =>
    write(ledgerName(namespace, parent), { namespace, parent, edit });

  /** Those of these children that the API server confirms to be over. */
  async function over(namespace: string, uids: string[]): Promise<string[]> {
    if (uids.length === 0) return [];
    const all = await client.list<StoredRequest>({ resource: requests, namespace });
    const open = new Set(
      all.filter(({ status }) => !isFinal(status?.phase)).map(({ metadata }) => metadata.uid),
    );
    return uids.filter((uid) => !open.has(uid));
  }

  return {
    async charge(request, admitted) {
      const child = childOf(request, admitted);
      let refusals: Refusal[] = [];
      if (!child) return refusals;
      await update(child, (ledger, now) => {
        const result = charged(ledger, child, now);
        if (!Array.isArray(result)) return result;
        refusals = result;
        return ledger;
      });
      return refusals;
    },

    async release(request, completed) {
      const child = childOf(request, request.status?.admitted);
      if (child) await update(child, (ledger, now) => released(ledger, child, completed, now));
    },

    async tidy({ spec }) {
      const ended = spec.active.filter((uid) => isFinal(cache.withUid(uid)?.phase));
      const unknown = spec.active.filter((uid) => !cache.withUid(uid));
      const stale = [...ended, ...(await over(spec.namespace, unknown))];
      const expiry = nextExpiry(spec);
      if (stale.length === 0 && !isEmpty(spec) && (expiry ?? Infinity) > Date.now()) return expiry;
      await update(spec, (ledger) => stale.reduce(without, ledger));
      return undefined;
    },
  };
}
