// The library: the policy engine and the materializer. Neither does any I/O.

export type {
  ApprovalRequirement,
  Ceiling,
  Dropped,
  Identity,
  Lineage,
  Reason,
  Refusal,
} from './api/decision.ts';
export { agentName, type Manifest, type Scope } from './api/manifest.ts';
export type { PolicySpec } from './api/policy.ts';
export type { RequestSpec } from './api/request.ts';
export type { KubeObject } from './api/resources.ts';
export { materialize } from './materialize/materialize.ts';
export { compilePolicy, type Policy } from './policy/compile.ts';
export { decide, type Decision } from './policy/decide.ts';
export type { Policies, Situation } from './policy/situation.ts';
export { impersonated, type UserInfo } from './resolve/caller.ts';
export { Inventory } from './resolve/inventory.ts';
export { reviewCreate, type Review } from './resolve/review.ts';
export type { ClusterView } from './resolve/view.ts';
