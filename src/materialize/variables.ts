import { isReservedVariable } from '../api/manifest.ts';
import { PATH, PROXY_PASSWORD_KEY } from './layout.ts';
import { runLabels, withoutGaps } from './metadata.ts';
import type { Agent } from './plan.ts';
import type { Variable } from './pod-types.ts';
import { endpoint, firstPort } from './services.ts';

/** The kubelet expands `$(NAME)` in values, commands and arguments, and reads `$$` as `$`. */
export const verbatim = (text: string): string => text.replaceAll('$', '$$$$');

/** Variables that arrive as they are written here. Those without a value are left out. */
export const literals = (values: Record<string, string | undefined>): Variable[] =>
  Object.entries(withoutGaps(values)).map(([name, value]) => ({ name, value: verbatim(value) }));

/** The password is filled in by the kubelet, so that reading the pod does not reveal it. */
export function proxyVariables({ manifest, name, settings }: Agent): Variable[] {
  const { protocol, host } = new URL(settings.proxyUrl);
  const proxy = `${protocol}//${manifest.namespace}.${name}:$(REMIT_PROXY_PASSWORD)@${host}`;
  const hosts = ['localhost', '127.0.0.1', '::1', new URL(settings.gatewayUrl).hostname];
  // The kubelet sets this variable in every container.
  if (manifest.sharedServiceAccount !== undefined)
    hosts.push('kubernetes.default.svc', '$(KUBERNETES_SERVICE_HOST)');
  return [
    { name: 'REMIT_PROXY_PASSWORD', valueFrom: { secretKeyRef: { name, key: PROXY_PASSWORD_KEY } } },
    ...['HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy'].map((name) => ({ name, value: proxy })),
    ...['NO_PROXY', 'no_proxy'].map((name) => ({ name, value: hosts.join(',') })),
    { name: 'NODE_USE_ENV_PROXY', value: '1' },
  ];
}

function modelVariables({ manifest: { modelRoute } }: Agent): Variable[] {
  const secretKeyRef = modelRoute?.apiKeySecret;
  const keys = secretKeyRef ? ['LLM_API_KEY', 'OPENAI_API_KEY'] : [];
  return [
    ...literals({ LLM_API_BASE: modelRoute?.baseUrl, LLM_MODEL: modelRoute?.model }),
    ...keys.map((name) => ({ name, valueFrom: { secretKeyRef } })),
  ];
}

function launchVariables({ manifest, name }: Agent): Variable[] {
  const { launch, sharedServiceAccount } = manifest;
  const catalog = literals({
    REMIT_ORGANIZATION: launch?.organization,
    REMIT_PROJECT: launch?.project,
    REMIT_ENVIRONMENT: launch?.environment,
    REMIT_AGENT: launch?.agent,
    REMIT_CATALOG: launch?.catalog,
    REMIT_CATALOG_REVISION: launch?.revision,
    REMIT_HARNESS: launch?.harness,
    REMIT_PROFILE: launch?.profile,
    REMIT_SUBAGENTS: launch?.subagents.join(','),
  });
  if (sharedServiceAccount === undefined) return catalog;
  // A Job has no uid until it exists, but its controller puts that on each pod.
  const fieldPath = "metadata.labels['batch.kubernetes.io/controller-uid']";
  return [
    ...catalog,
    ...literals({ REMIT_JOB_NAME: name, REMIT_RUN_LABELS: JSON.stringify(runLabels(manifest)) }),
    { name: 'REMIT_JOB_UID', valueFrom: { fieldRef: { fieldPath } } },
  ];
}

function remitVariables(agent: Agent): Variable[] {
  const { manifest, settings } = agent;
  const where = (condition: unknown, value: string) => (condition ? value : undefined);
  const skillFolders = manifest.scope.skills.map((skill) => `${PATH.skills}/${skill}`).join(',');
  return [
    ...literals({
      HOST: '0.0.0.0',
      PORT: String(firstPort(manifest).targetPort),
      AGENT_ENDPOINT: endpoint(agent),
      SKILL_FOLDERS: where(skillFolders, skillFolders),
      REMIT_REQUEST: manifest.name,
      REMIT_NAMESPACE: manifest.namespace,
      REMIT_GATEWAY_URL: settings.gatewayUrl,
      REMIT_TOKEN_FILE: `${PATH.token}/token`,
      REMIT_TASK_DIR: where(manifest.task && manifest.protocol === 'exec', PATH.task),
      REMIT_CONTEXT_DIR: where(manifest.task?.configMaps.length, PATH.context),
    }),
    ...launchVariables(agent),
    ...modelVariables(agent),
    ...proxyVariables(agent),
  ];
}

/** The request's own come first: a value can refer only to earlier variables, so none reaches Remit's. */
export function variables(agent: Agent): Variable[] {
  const { env, modelRoute } = agent.manifest;
  const own = [{ name: 'UV_CACHE_DIR', value: `${PATH.cache}/uv` }, ...env].filter(
    ({ name }) => !isReservedVariable(name, modelRoute !== undefined),
  );
  const lastOfEach = new Map(own.map((variable) => [variable.name, variable]));
  return [...lastOfEach.values(), ...remitVariables(agent)];
}

/**
 * A command can refer to any variable, and would then show a password or key in the node's list of processes.
 * References to Remit's variables stay text, but for the two that say where to listen.
 */
export function commandWords({ manifest }: Agent, words: string[] | undefined): string[] | undefined {
  const staysText = (name: string) =>
    name !== 'HOST' && name !== 'PORT' && isReservedVariable(name, manifest.modelRoute !== undefined);
  // As for the kubelet, a reference runs to the first `)`, whatever is in between.
  return words?.map((word) =>
    word.replace(/\$\$|\$\((?:(\w+)\)|[^)]*)/g, (reference, name?: string) =>
      name && staysText(name) ? `$${reference}` : reference,
    ),
  );
}
