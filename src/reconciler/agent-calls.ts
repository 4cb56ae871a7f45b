import type { TaskInput } from '../api/manifest.ts';
import { cancelA2a, probeA2a, resumeA2a, runA2a } from '../invoke/a2a.ts';
import { probeAcp, runAcp } from '../invoke/acp.ts';
import { probeExec, runExec } from '../invoke/exec.ts';
import type { Outcome, Trouble } from '../invoke/outcome.ts';
import { CONTAINER } from '../materialize/layout.ts';
import { firstPort } from '../materialize/services.ts';
import { repairs } from './result-check.ts';
import type { Moment } from './step.ts';
import type { Pod } from './workload-types.ts';
import type { World } from './world.ts';

type OnTask = (id: string) => void;

/** The three protocols behind one face. Only A2A has tasks that outlast a connection. */
export interface AgentCalls {
  probe: (signal: AbortSignal) => Promise<Trouble | undefined>;
  send: (task: TaskInput, signal: AbortSignal, onTask: OnTask) => Promise<Outcome>;
  resume?: (id: string, signal: AbortSignal, onTask: OnTask) => Promise<Outcome>;
  cancel?: (id: string, signal: AbortSignal) => Promise<boolean>;
}

/** Calls go to the pod's own address: a Service could be edited to lead elsewhere, and hides which pod has the task. */
export function callsTo(pod: Pod, { admitted, manifest }: Moment, world: World): AgentCalls {
  const endpoint = {
    host: pod.status?.podIP ?? '',
    port: firstPort(manifest).targetPort,
    token: manifest.authBridge && world.authBridgeToken,
  };
  switch (manifest.protocol) {
    case 'a2a':
      return {
        probe: (signal) => probeA2a(endpoint, signal),
        send: (task, signal, onTask) =>
          runA2a(endpoint, task, { signal, onTask, followUp: repairs(admitted) }),
        resume: (id, signal, onTask) =>
          resumeA2a(endpoint, id, { signal, onTask, followUp: repairs(admitted) }),
        cancel: (id, signal) => cancelA2a(endpoint, id, signal),
      };
    case 'acp': {
      const socket = { ...endpoint, path: manifest.acpPath };
      return {
        probe: (signal) => probeAcp(socket, signal),
        send: (task, signal) => runAcp(socket, task, { signal, followUp: repairs(admitted) }),
      };
    }
    case 'exec': {
      const container = { namespace: manifest.namespace, name: pod.metadata.name, container: CONTAINER };
      return {
        probe: () => Promise.resolve(probeExec(pod, CONTAINER)),
        send: (_, signal) => runExec(world.client, container, manifest.execCommand ?? [], signal),
      };
    }
  }
}
