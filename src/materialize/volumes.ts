import { AUDIENCE } from '../api/names.ts';
import { claims, configMaps, secrets } from '../api/resources.ts';
import { PATH, PROXY_PASSWORD_KEY } from './layout.ts';
import { planned, withoutGaps } from './metadata.ts';
import type { Agent, Planned } from './plan.ts';
import type { Volume } from './pod-types.ts';

export interface Mount {
  volume: Volume;
  mountPath: string;
  readOnly?: boolean;
}

const readOnly = (mountPath: string, volume: Volume): Mount => ({ volume, mountPath, readOnly: true });

const taskName = ({ name }: Agent) => `${name}-task`;

const encoded = (files: Record<string, string>) =>
  Object.fromEntries(Object.entries(files).map(([key, text]) => [key, Buffer.from(text).toString('base64')]));

/** Only `exec` takes its task from files: the other protocols send it. */
export function taskFiles({ manifest, task }: Agent): Record<string, string> | undefined {
  if (!manifest.task || manifest.protocol !== 'exec') return undefined;
  if (!task) throw new Error('The manifest has a task, and none was passed.');
  return withoutGaps({
    prompt: task.prompt,
    'context.json': JSON.stringify(task.context ?? {}),
    'state.json': JSON.stringify(task.state ?? {}),
    'result-schemas.json': task.resultSchemas?.length ? JSON.stringify(task.resultSchemas) : undefined,
  });
}

/** The objects of its own that the agent's pod reads and writes. */
export function stores(agent: Agent): Planned[] {
  const { manifest, proxyPassword } = agent;
  const own = { [PROXY_PASSWORD_KEY]: proxyPassword };
  const objects = [planned(agent, 'secret', secrets, { immutable: true, data: encoded(own) })];

  const files = taskFiles(agent);
  if (files) {
    const [resource, data] = manifest.task?.sensitive ? [secrets, encoded(files)] : [configMaps, files];
    objects.push(planned(agent, 'task', resource, { immutable: true, data }, { name: taskName(agent) }));
  }

  // Not a Sandbox's volumeClaimTemplates: that claim's name would lack the prefix that keeps policies' wildcards off it.
  const { storage } = manifest.limits;
  if (storage !== undefined) {
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } };
    objects.push(planned(agent, 'claim', claims, { spec }));
  }
  return objects;
}

const GATEWAY_TOKEN = readOnly(PATH.token, {
  name: 'remit-token',
  projected: {
    sources: [{ serviceAccountToken: { audience: AUDIENCE, expirationSeconds: 3600, path: 'token' } }],
  },
});

function task(agent: Agent): Mount[] {
  const { task, protocol } = agent.manifest;
  if (!task) return [];
  const source = task.sensitive
    ? { secret: { secretName: taskName(agent) } }
    : { configMap: { name: taskName(agent) } };
  return [
    ...(protocol === 'exec' ? [readOnly(PATH.task, { name: 'remit-task', ...source })] : []),
    ...[...new Set(task.configMaps)].map((name, index) =>
      readOnly(`${PATH.context}/${name}`, { name: `context-${index}`, configMap: { name } }),
    ),
  ];
}

function workspace({ manifest: { scope } }: Agent): Mount[] {
  if (scope.workspace === null || scope.workspaceAccess === 'none') return [];
  const readOnly = scope.workspaceAccess !== 'readWrite';
  const volume = { name: 'workspace', persistentVolumeClaim: { claimName: scope.workspace, readOnly } };
  return [{ volume, mountPath: PATH.workspace, readOnly }];
}

export function mounts(agent: Agent): Mount[] {
  const { limits, scope } = agent.manifest;
  const shared =
    limits.storage === undefined ? { emptyDir: {} } : { persistentVolumeClaim: { claimName: agent.name } };
  return [
    // Images built for Rossoctl write to these three.
    { volume: { name: 'cache', emptyDir: {} }, mountPath: PATH.cache },
    { volume: { name: 'marvin', emptyDir: {} }, mountPath: '/.marvin' },
    { volume: { name: 'shared-data', ...shared }, mountPath: PATH.shared },
    GATEWAY_TOKEN,
    ...task(agent),
    ...scope.credentials.map((secretName, index) =>
      readOnly(`${PATH.credentials}/${secretName}`, { name: `credential-${index}`, secret: { secretName } }),
    ),
    ...workspace(agent),
  ];
}
