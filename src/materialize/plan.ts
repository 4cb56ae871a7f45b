import type { Manifest, TaskInput } from '../api/manifest.ts';
import type { KubeObject, Metadata, Resource } from '../api/resources.ts';
import type { Settings } from './settings.ts';

export interface Input {
  manifest: Manifest;
  /** `agentName(manifest, uid)`. */
  name: string;
  /** Of the request, which owns what is made. */
  uid: string;
  /** Random, and safe in a URL as it is: hex or base64url. */
  proxyPassword: string;
  /** Needed when the manifest has a task. */
  task?: TaskInput;
  /** The metadata of those ConfigMaps in `manifest.scope.skills` that exist. */
  skills?: Metadata[];
  settings?: Partial<Settings>;
}

/** The input as the parts of the materializer see it. */
export interface Agent extends Input {
  settings: Settings;
}

export type Role =
  | 'networkPolicy'
  | 'serviceAccount'
  | 'secret'
  | 'task'
  | 'card'
  | 'claim'
  | 'workload'
  | 'service'
  | 'stableService'
  | 'runtime'
  | 'route';

export interface Planned {
  /** No two objects of a plan have the same. */
  role: Role;
  resource: Resource;
  object: KubeObject;
}

export interface Plan {
  /** In the order of creation. Delete the workload first, and the NetworkPolicy once its pods are gone. */
  objects: Planned[];
  /** Where the agent listens. A Job has no Service, and is called at its pod's address. */
  address: { service?: { host: string; port: number }; podPort: number };
  /** The labels that its pods will have, with those that Kubernetes and Rossoctl are known to add. */
  podLabels: Record<string, string>;
  /** What was admitted and cannot be provided in this cluster. The agent runs without it. */
  warnings: string[];
}

/** Why the agent cannot be made. */
export interface Failure {
  failure: {
    reason:
      'UnsupportedWorkloadType' | 'SkillNotFound' | 'InvalidSkill' | 'FeatureNotAllowed' | 'InvalidRequest';
    message: string;
  };
}

export const failure = (reason: Failure['failure']['reason'], message: string): Failure => ({
  failure: { reason, message },
});
