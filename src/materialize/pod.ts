import { CONTAINER, RESTRICTED, USER } from './layout.ts';
import type { Agent } from './plan.ts';
import type { PodSpec } from './pod-types.ts';
import { firstPort } from './services.ts';
import type { Skills } from './skills.ts';
import { commandWords, variables } from './variables.ts';
import { mounts } from './volumes.ts';

export function podSpec(agent: Agent, skills: Skills): PodSpec {
  const { manifest, name, settings } = agent;
  const { imagePullSecret, limits, sharedServiceAccount } = manifest;
  const { targetPort, protocol } = firstPort(manifest);
  const all = [...mounts(agent), ...skills.mounts];
  const writesToClaim = all.some(({ volume, readOnly }) => volume.persistentVolumeClaim && !readOnly);
  return {
    serviceAccountName: sharedServiceAccount ?? name,
    automountServiceAccountToken: sharedServiceAccount !== undefined,
    // They list the namespace's Services, and one named remit-… would add variables that look like Remit's.
    enableServiceLinks: false,
    terminationGracePeriodSeconds: manifest.mode === 'subagent' ? 5 : 30,
    ...(imagePullSecret && { imagePullSecrets: [{ name: imagePullSecret }] }),
    securityContext: {
      seccompProfile: { type: 'RuntimeDefault' },
      // The kubelet hands a volume's files to this group, so it is set only where that is needed.
      ...(writesToClaim && { fsGroup: USER, fsGroupChangePolicy: 'OnRootMismatch' }),
    },
    ...(skills.fetchers.length > 0 && { initContainers: skills.fetchers }),
    containers: [
      {
        name: CONTAINER,
        image: manifest.image,
        imagePullPolicy: settings.imagePullPolicy,
        command: commandWords(agent, manifest.command),
        args: commandWords(agent, manifest.args),
        env: variables(agent),
        ports: [{ name: 'http', containerPort: targetPort, protocol }],
        resources: { requests: manifest.requests, limits: { cpu: limits.cpu, memory: limits.memory } },
        securityContext: RESTRICTED,
        // The end of the log explains a crash, but it lands in the pod's status, which more people can read.
        terminationMessagePolicy: manifest.task?.sensitive ? 'File' : 'FallbackToLogsOnError',
        volumeMounts: all.map(({ volume, ...mount }) => ({ name: volume.name, ...mount })),
      },
    ],
    volumes: all.map(({ volume }) => volume),
  };
}
