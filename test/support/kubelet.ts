import { pods } from '../../src/api/resources.ts';
import type { KubeClient } from '../../src/kube/client.ts';
import { CONTAINER } from '../../src/materialize/layout.ts';
import type { ContainerStatus, Pod } from '../../src/reconciler/workload-types.ts';

/** Reports on pods as a kubelet would, in a cluster that has none. A pod's address is this machine's loopback. */
export function kubelet(admin: KubeClient) {
  async function report(pod: Pod, phase: string, container: Omit<ContainerStatus, 'name'>): Promise<void> {
    const ready = container.state?.running !== undefined;
    const status = {
      phase,
      podIP: '127.0.0.1',
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
      containerStatuses: [{ name: CONTAINER, image: '', imageID: '', restartCount: 0, ready, ...container }],
    };
    await admin.patch(pods, pod.metadata, { status }, { subresource: 'status' });
  }

  return {
    report,
    run: (pod: Pod) => report(pod, 'Running', { state: { running: {} } }),
    exit: (pod: Pod, exitCode = 0, reason?: string) =>
      report(pod, exitCode === 0 ? 'Succeeded' : 'Failed', { state: { terminated: { exitCode, reason } } }),
  };
}
