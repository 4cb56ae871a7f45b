import { serviceAccounts } from '../api/resources.ts';
import { marks, planned, TYPE_LABEL } from './metadata.ts';
import { networkPolicy } from './network-policy.ts';
import { type Agent, type Failure, failure, type Input, type Plan } from './plan.ts';
import { podSpec } from './pod.ts';
import { agentRuntime, unsignedCard } from './rossoctl.ts';
import { firstPort, route, serviceHost, servicesOf } from './services.ts';
import { withDefaults } from './settings.ts';
import { skillsOf } from './skills.ts';
import { stores, taskFiles } from './volumes.ts';
import { workload } from './workload.ts';

/** What Kubernetes lets a ConfigMap or Secret hold. */
const MAX_TASK_BYTES = 1024 * 1024;

/** The Kubernetes objects that run an admitted agent with what it was admitted, and nothing else. */
export function materialize(input: Input): Plan | Failure {
  const agent: Agent = { ...input, settings: withDefaults(input.settings) };
  const { manifest, name, settings } = agent;

  const taskBytes = Buffer.byteLength(Object.values(taskFiles(agent) ?? {}).join(''));
  if (taskBytes > MAX_TASK_BYTES) {
    return failure(
      'InvalidRequest',
      `spec.task is ${taskBytes} bytes, and at most ${MAX_TASK_BYTES} fit. Move its context to a ConfigMap or the workspace.`,
    );
  }
  const skills = skillsOf(agent);
  if ('failure' in skills) return skills;
  const runner = workload(agent, podSpec(agent, skills));
  if ('failure' in runner) return runner;

  const isJob = manifest.workloadType === 'job';
  const hasRuntime = !isJob && settings.served.agentRuntime;
  const { hasRoute, warnings } = exposure(agent);
  const account = planned(agent, 'serviceAccount', serviceAccounts, { automountServiceAccountToken: false });
  const { port, targetPort } = firstPort(manifest);
  return {
    objects: [
      networkPolicy(agent),
      ...(manifest.sharedServiceAccount === undefined ? [account] : []),
      ...stores(agent),
      ...(manifest.authBridge?.spireEnabled ? [unsignedCard(agent)] : []),
      runner,
      ...servicesOf(agent),
      ...(hasRuntime ? [agentRuntime(agent, runner)] : []),
      ...(hasRoute ? [route(agent)] : []),
    ],
    address: { podPort: targetPort, ...(!isJob && { service: { host: serviceHost(agent), port } }) },
    podLabels: marks(agent, {
      ...(isJob && { 'job-name': name, 'batch.kubernetes.io/job-name': name }),
      ...(hasRuntime && { [TYPE_LABEL]: 'agent' }),
    }).labels,
    warnings,
  };
}

function exposure({ manifest, settings: { served } }: Agent): { hasRoute: boolean; warnings: string[] } {
  const warnings = [];
  if (manifest.authBridge && !served.agentRuntime) {
    warnings.push(
      'AuthBridge is not injected, because the cluster has no AgentRuntime kind. Calls to the agent are not authenticated, so it gets no route.',
    );
  } else if (manifest.createRoute && !served.httpRoute) {
    warnings.push('No route was made, because the cluster has no HTTPRoute kind.');
  }
  return { hasRoute: manifest.createRoute && warnings.length === 0, warnings };
}
