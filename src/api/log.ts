import type { Dropped, Refusal, Revoked } from './decision.ts';
import type { Scope } from './manifest.ts';
import type { Phase } from './status.ts';

/**
 * The log lines that auditors rely on, one JSON object each; the logger adds `time`.
 * None holds a prompt, a result, the value of a variable or a token.
 */
export type AuditRecord = { namespace: string; name: string } & (
  | {
      /** From the mutating webhook. Only `start` proves that the request was stored and run. */
      event: 'admission';
      /** The Kubernetes user that the API server saw: the gateway, for a spawn through it. */
      caller: string;
      dryRun: boolean;
      allowed: boolean;
      admitted: Scope | null;
      secrets: string[];
      dropped: Dropped[];
      refusals: Refusal[];
      /** What enforcing the policies in audit mode would change. */
      audit: string[];
      policies: Record<string, string>;
      /** What `decide()` was given, with users' text blanked, so that the decision can be replayed. */
      situation?: unknown;
    }
  /** From either webhook, about a write that it refused for any reason but a create's decision. */
  | { event: 'refusal'; caller: string; kind: string; operation: string; refusals: Refusal[] }
  | { event: 'approval'; uid: string; approver: string; verdict: 'approve' | 'reject'; decision: string }
  | {
      /** From the reconciler, before the workload is created. It may repeat after a restart. */
      event: 'start';
      uid: string;
      agent: string;
      requester: string;
      root: string;
      /** The agents above it, oldest first. */
      ancestors: string[];
      image: string;
      admitted: Scope;
      secrets: string[];
      /** The host of its model route, which is open to it besides its egress. */
      modelHost?: string;
      policies: Record<string, string>;
    }
  /** Everything that is revoked from now on; empty when policy has come back. */
  | { event: 'revocation'; uid: string; revoked: Revoked[] }
  /** From the reconciler, once no pod of the agent runs any more. A request that never started has no `agent`. */
  | { event: 'end'; uid: string; agent?: string; phase: Phase; reason?: string }
);
