import type { Items, Lineage } from '../api/decision.ts';
import type { Launch } from '../api/manifest.ts';
import type { RequestSpec } from '../api/request.ts';
import type { Policy, Tier } from './compile.ts';

/** Everything but policy that a decision depends on, as plain JSON. */
export interface Situation {
  metadata: {
    name: string;
    namespace: string;
    labels: Record<string, string>;
    annotations: Record<string, string>;
  };
  /** With the true requester and parent, an environment's template filled in, and no `cancellation`. */
  spec: RequestSpec;
  lineage: Lineage;
  /** `holds` is what a dynamic parent holds now. A static parent's holdings come from policy. */
  parent?: { serviceAccount: string; holds?: Items };
  sessionState: Record<string, unknown>;
  namespaceObject: {
    metadata: { name: string; labels: Record<string, string>; annotations: Record<string, string> };
  };
  launch?: Launch;
  /** The environment says `serviceAccount: parent`. */
  sharesAccount: boolean;
  sandboxInstalled: boolean;
  /** Milliseconds since the epoch. */
  now: number;
}

/** The platform's policies, and those of the request's namespace, each sorted by name. */
export type Policies = Record<Tier, readonly Policy[]>;
