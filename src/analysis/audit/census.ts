import { identityRef } from '../../api/decision.ts';
import { sortedSet } from '../../api/lists.ts';
import { reachableSecrets } from '../../api/manifest.ts';
import type { StoredRequest } from '../../api/request.ts';
import { isFinal } from '../../api/status.ts';
import { hostOfUrl } from '../../scope/hosts.ts';
import type { Verifier } from '../../signing/keys.ts';
import { recorded, type Recorded } from '../recorded.ts';
import { examine, type Evidence } from './evidence.ts';
import { reach, requesterOf, type Holder } from './holder.ts';
import type { Losses, PolicyCheck } from './policy-check.ts';

/** Signatures are checked on other threads, so a batch keeps those busy. */
const BATCH = 250;

/** Who holds what, with all that is wrong. It yields a batch at a time. Without `policy`, only stamps are checked. */
export async function* census(
  requests: readonly StoredRequest[],
  verifier: Verifier,
  policy?: PolicyCheck,
): AsyncIterable<Holder[]> {
  const depth = ({ record }: { record: Recorded }) => record.lineage?.ancestors.length ?? 0;
  const parentsFirst = requests
    .map((request) => ({ request, record: recorded(request) }))
    .sort((a, b) => depth(a) - depth(b));

  for (let start = 0; start < parentsFirst.length; start += BATCH) {
    const examined = await Promise.all(
      parentsFirst
        .slice(start, start + BATCH)
        .map(async (each) => ({ ...each, evidence: await examine(verifier, each.request, each.record) })),
    );
    yield examined.map(({ request, record, evidence }) => {
      const { stamp } = evidence;
      const holding = !isFinal(record.status.phase);
      return holderOf(
        request,
        record,
        evidence,
        stamp && holding ? policy?.check(request, record, stamp) : undefined,
      );
    });
  }
}

const originOf = (namespace: string, lineage: Recorded['lineage']) =>
  lineage
    ? {
        requester: requesterOf(namespace, lineage),
        root: identityRef(lineage.root),
        ancestors: lineage.ancestors.map(({ name }) => name),
      }
    : { requester: null, root: null, ancestors: [] };

function holderOf(
  { metadata, spec }: StoredRequest,
  record: Recorded,
  evidence: Evidence,
  losses?: Losses,
): Holder {
  const { namespace, name, uid } = metadata;
  const { lineage, scope, status } = record;
  const { revoked = [], phase = 'Pending', materialization } = status;
  const manifest = status.admitted?.manifest;
  const image = manifest?.image ?? (evidence.stamp && spec.agent?.image?.containerImage);
  const approvals = evidence.verdicts.filter(({ verdict }) => verdict === 'approve');
  return {
    namespace,
    name,
    uid,
    ...originOf(namespace, lineage),
    image: image ?? null,
    phase,
    startedAt: materialization?.startedAt ?? null,
    endedAt: null,
    ...reach(scope, hostOfUrl(manifest?.modelRoute?.baseUrl ?? ''), revoked),
    secrets: manifest ? reachableSecrets(manifest) : scope.credentials,
    lost: losses?.lost ?? revoked,
    approvers: sortedSet(approvals.map(({ approver }) => approver)),
    findings: [...evidence.findings, ...(losses?.findings ?? [])],
  };
}
