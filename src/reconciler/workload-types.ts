import type { KubeObject } from '../api/resources.ts';

/** The parts of Kubernetes' objects that the reconciler reads. */

export interface KubeCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
}

export interface Termination {
  exitCode: number;
  reason?: string;
  message?: string;
}

export interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: { waiting?: { reason?: string; message?: string }; running?: object; terminated?: Termination };
  lastState?: { terminated?: Termination };
}

export interface Pod extends KubeObject {
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    podIP?: string;
    conditions?: KubeCondition[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

/** A Deployment, Job or Sandbox. */
export interface Workload extends KubeObject {
  spec?: { suspend?: boolean; activeDeadlineSeconds?: number };
  status?: { conditions?: KubeCondition[]; failed?: number; startTime?: string };
}

export interface KubeEvent extends KubeObject {
  involvedObject: { name?: string; uid?: string };
  reason: string;
  message?: string;
}
