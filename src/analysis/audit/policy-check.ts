import { describeDrop, describeRefusal, type Reason, type Revoked } from '../../api/decision.ts';
import type { StoredRequest } from '../../api/request.ts';
import { namespaces, type KubeObject } from '../../api/resources.ts';
import type { Decision } from '../../policy/decide.ts';
import { Inventory } from '../../resolve/inventory.ts';
import { reviewAs, parseSpec } from '../../resolve/review.ts';
import { decideAgain, revocations } from '../../resolve/revocation.ts';
import { isBakedIn } from '../../scope/holdings.ts';
import { scopeItems } from '../../scope/kinds.ts';
import type { VerifiedStamp } from '../../signing/stamp.ts';
import type { Recorded } from '../recorded.ts';
import type { Finding } from './holder.ts';
import { readsNamespace } from './policy-reads.ts';

export interface Losses {
  lost: Revoked[];
  findings: Finding[];
}

/** These refuse a new request, but take nothing from one that was admitted. */
const ONLY_FOR_NEW: Reason[] = ['RequirementFailed', 'LimitExceeded', 'SpawnNotAllowed'];

/** Holds unfinished requests against policy. Give it parents before their children, who lose what their parents lose. */
export class PolicyCheck {
  readonly #view: Inventory;
  readonly #namespaces: Set<string>;
  readonly #preview: boolean;
  readonly #now: number;
  /** The uids of the agents that a preview would stop. */
  readonly #stopped = new Set<string>();

  constructor(objects: readonly KubeObject[], { preview, now }: { preview: boolean; now: number }) {
    this.#view = new Inventory(objects, { offline: true });
    this.#namespaces = new Set(
      objects.filter(({ kind }) => kind === namespaces.kind).map(({ metadata }) => metadata.name),
    );
    this.#preview = preview;
    this.#now = now;
  }

  check(request: StoredRequest, { status }: Recorded, stamp: VerifiedStamp): Losses {
    const { admitted, revoked = [] } = status;
    const { namespace, uid } = request.metadata;
    const unknown = !this.#namespaces.has(namespace) && this.#needsNamespace(namespace);
    const lost = unknown ? undefined : this.#lost(request, status, stamp);
    this.#view.put({ ...request, status: { ...status, revoked: lost ?? revoked } });

    const findings = (lost ?? []).map((loss): Finding => {
      const known = revoked.some(({ kind, item }) => kind === loss.kind && item === loss.item);
      return {
        reason: this.#preview && !known ? 'WouldLose' : 'BeyondPolicy',
        message: `${describeDrop(loss)}${known ? '; it has been revoked' : ''}`,
      };
    });
    const refusals = () => this.#decide(request, status, stamp)?.refusals ?? [];
    if (!lost) {
      const message = unknown
        ? `a policy reads the Namespace ${namespace}, which is not among the files`
        : refusals().map(describeRefusal).join('; ') || 'an expression of a policy fails for it';
      findings.push({ reason: 'PolicyUnavailable', message });
    }
    if (this.#preview && lost && admitted) {
      const ancestor = admitted.lineage.ancestors.find((each) => this.#stopped.has(each.request?.uid ?? ''));
      const inPod = lost.find((loss) => isBakedIn(loss, admitted.manifest));
      const cause = inPod
        ? `${inPod.kind} ${inPod.item} cannot be taken out of a pod`
        : ancestor && `its ancestor ${ancestor.request?.name ?? ''} would be stopped`;
      if (cause) this.#stopped.add(uid);
      if (cause) findings.push({ reason: 'WouldStop', message: cause });
      for (const refusal of refusals().filter(({ reason }) => ONLY_FOR_NEW.includes(reason)))
        findings.push({
          reason: 'WouldRefuse',
          message: `a new request like it: ${describeRefusal(refusal)}`,
        });
    }
    return { lost: lost ?? revoked, findings };
  }

  #needsNamespace(namespace: string): boolean {
    return Object.values(this.#view.policies(namespace))
      .flat()
      .some((policy) => policy.enforced && readsNamespace(policy));
  }

  /** Undefined if policy is missing or failing. */
  #lost(request: StoredRequest, status: Recorded['status'], stamp: VerifiedStamp): Revoked[] | undefined {
    if (status.admitted) return revocations(this.#view, request, status.admitted, this.#now);
    const reasoning = this.#decide(request, status, stamp)?.reasoning;
    if (reasoning?.failing.length !== 0) return undefined;
    const stamped: Partial<Record<string, readonly string[]>> = scopeItems(stamp.ceiling.scope);
    return reasoning.withheld
      .filter(({ kind, item, otherwise }) => otherwise === 'refuse' || stamped[kind]?.includes(item))
      .map(({ field, otherwise, ...loss }) => loss);
  }

  /** Until the reconciler has written the status, the stamp is all there is. */
  #decide(
    request: StoredRequest,
    { admitted }: Recorded['status'],
    { claims, ceiling }: VerifiedStamp,
  ): Decision | undefined {
    if (admitted) return decideAgain(this.#view, request, admitted, this.#now);
    const spec = parseSpec(request.spec);
    if (Array.isArray(spec)) return undefined;
    return reviewAs(claims.lineage, request.metadata, spec, this.#view, this.#now, ceiling);
  }
}
