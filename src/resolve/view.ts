import type { Ancestor, Lineage } from '../api/decision.ts';
import type { LedgerSpec } from '../api/ledger.ts';
import type { Launch } from '../api/manifest.ts';
import type { Policy } from '../policy/compile.ts';
import type { Project } from '../policy/project.ts';
import type { Policies, Situation } from '../policy/situation.ts';
import type { Holdings } from '../scope/holdings.ts';

/** A dynamic agent that is running, and has been neither cancelled nor deleted. */
export interface DynamicAgent extends Required<Ancestor> {
  lineage: Lineage;
  holdings: Holdings;
  serviceAccount: string;
  launch?: Launch;
}

/** What decisions need to know of a cluster, whether it comes from watches, a live read or files. */
export interface ClusterView {
  platformPolicies(): readonly Policy[];
  policies(namespace: string): Policies;
  /** Undefined if it is not known to exist, which is never the same as having no labels. */
  namespace(name: string): Situation['namespaceObject'] | undefined;
  /** By generated name. */
  agent(namespace: string, name: string): DynamicAgent | undefined;
  ledger(namespace: string, parent: string): LedgerSpec | undefined;
  projects(): Iterable<Project>;
  sandboxInstalled(): boolean;
}
