import { refusal, type Refusal } from '../api/decision.ts';
import type { Bindings } from '../cel/bindings.ts';
import { Budget, EXPRESSION_STEPS } from '../cel/budget.ts';
import type { Policy, Tier } from './compile.ts';
import { Evaluation } from './evaluation.ts';
import type { Policies } from './situation.ts';

/**
 * The steps of one decision. Each platform policy has this many; a namespace's policies share them, so that no tenant
 * gets more of the server by writing more policies.
 */
export const POLICY_STEPS = 4 * EXPRESSION_STEPS;

export interface Tiers {
  /** Every policy that was looked at. */
  evaluated: Evaluation[];
  /** The applicable policies of each tier that has a say. */
  applicable: Map<Tier, Evaluation[]>;
  /** A tier with no applicable policy refuses the request. */
  refusals: Refusal[];
  missing: Tier[];
}

const isEnforced = ({ enforced }: Policy) => enforced;

export function evaluateTiers(
  policies: Policies,
  bindings: Bindings,
  namespace: string,
  shared: Budget,
): Tiers {
  const evaluated = [
    ...policies.platform
      .filter(isEnforced)
      .map((policy) => new Evaluation(policy, bindings, new Budget(POLICY_STEPS))),
    ...policies.namespace.filter(isEnforced).map((policy) => new Evaluation(policy, bindings, shared)),
  ];
  const applicable = new Map<Tier, Evaluation[]>();
  const refusals: Refusal[] = [];
  const missing: Tier[] = [];
  const gather = (tier: Tier, lack: () => Refusal) => {
    const own = evaluated.filter(({ policy }) => policy.tier === tier);
    const applying = own.filter(({ applies }) => applies);
    if (applying.length > 0) applicable.set(tier, applying);
    // A policy that fails is reported as that, not as missing.
    else if (own.every(({ faults }) => faults.size === 0)) {
      refusals.push(lack());
      missing.push(tier);
    }
  };

  gather('platform', () =>
    refusal(
      'NoPlatformPolicy',
      'metadata.namespace',
      'no enforced PlatformAgentPolicy applies to this request; a cluster admin must apply one, such as policies/baseline.yaml',
    ),
  );
  const stances = applicable.get('platform')?.map(({ policy }) => policy.spec.namespacePolicy) ?? [];
  const optional = stances.includes('optional') && !stances.includes('required');
  // A policy in audit mode changes nothing, so a namespace with only those has none.
  if (policies.namespace.some(isEnforced) || !optional) {
    gather('namespace', () =>
      refusal(
        'NoNamespacePolicy',
        'metadata.namespace',
        `no enforced AgentPolicy in ${namespace} applies to this request; an admin of the namespace must apply one`,
      ),
    );
  }
  return { evaluated, applicable, refusals, missing };
}
