import { deployments, jobs, sandboxes } from '../api/resources.ts';
import { marks, planned, selector, TYPE_LABEL } from './metadata.ts';
import { type Agent, type Failure, failure, type Planned } from './plan.ts';
import type { PodSpec } from './pod-types.ts';

function deployment(agent: Agent, pod: PodSpec): Planned {
  return planned(agent, 'workload', deployments, {
    spec: {
      replicas: 1,
      // Never two pods: an agent keeps its tasks in memory, and its claim fits one node.
      strategy: { type: 'Recreate' },
      selector: { matchLabels: selector(agent) },
      template: { metadata: marks(agent), spec: pod },
    },
  });
}

function job(agent: Agent, pod: PodSpec): Planned {
  const { task, limits } = agent.manifest;
  const deadline = Math.min(task ? limits.timeoutSeconds : Infinity, limits.maxLifetimeSeconds ?? Infinity);
  return planned(agent, 'workload', jobs, {
    spec: {
      // Every pod that is lost counts, also one that is evicted or deleted. Over a2a a new pod starts nothing
      // by itself: it only gives the reconciler somewhere to try again.
      backoffLimit: task?.retries ?? 0,
      // By default a pod is replaced as soon as it is told to stop, while its task may still be running.
      podReplacementPolicy: 'Failed',
      // Holds even while the reconciler is down.
      ...(deadline < Infinity && { activeDeadlineSeconds: deadline }),
      template: { metadata: marks(agent), spec: { ...pod, restartPolicy: 'Never' } },
    },
  });
}

function sandbox(agent: Agent, pod: PodSpec): Planned | Failure {
  const version = agent.settings.served.sandbox;
  if (!version) {
    return failure('UnsupportedWorkloadType', 'The cluster has no Sandbox kind. Install agent-sandbox.');
  }
  // A Sandbox's pod is not replaced when Rossoctl's operator adds this label, so it would never get its sidecar.
  const labels = agent.manifest.authBridge && { [TYPE_LABEL]: 'agent' };
  return planned(agent, 'workload', sandboxes(version), {
    spec: {
      ...(version === 'v1alpha1' ? { replicas: 1 } : { operatingMode: 'Running' }),
      // Its own Service would be headless and without ports.
      service: false,
      podTemplate: { metadata: marks(agent, labels), spec: pod },
    },
  });
}

export const workload = (agent: Agent, pod: PodSpec): Planned | Failure =>
  ({ deployment, job, sandbox })[agent.manifest.workloadType](agent, pod);
