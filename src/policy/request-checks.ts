import { refusal, type Items, type Reason, type Refusal } from '../api/decision.ts';
import { repeats } from '../api/lists.ts';
import { isReservedVariable } from '../api/manifest.ts';
import { compareQuantities } from '../api/quantity.ts';
import type { RequestSpec } from '../api/request.ts';
import { canonicalHost } from '../scope/hosts.ts';
import { parseImage } from '../scope/images.ts';
import { isInvoked, PROTOCOLS, type FilledSpec } from './defaults.ts';
import type { Wish } from './wishes.ts';

/** What is wrong with a request under any policy. */
export function flawsOf(stated: RequestSpec, spec: FilledSpec, sandboxInstalled: boolean): Refusal[] {
  const { agent, delegation } = spec;
  const { workloadType, protocol, image } = agent;
  const flaws: Refusal[] = [];
  const refuse = (field: string, message: string, reason: Reason = 'InvalidRequest') =>
    flaws.push(refusal(reason, `spec.${field}`, message));

  if (agent.deploymentMethod === 'source') {
    refuse(
      'agent.deploymentMethod',
      'builds from source are not supported; build an image and set agent.image',
      'UnsupportedDeploymentMethod',
    );
  } else if (!image) {
    refuse('agent.image.containerImage', 'is required, unless spec.environment names a template');
  }
  if (image && !parseImage(image.containerImage)) {
    refuse(
      'agent.image.containerImage',
      'is not an image reference; write [registry/]repository[:tag][@sha256:…] in lower case',
    );
  }
  if (!PROTOCOLS[workloadType].includes(protocol)) {
    refuse(
      'agent.protocol',
      `a ${workloadType} cannot be called over ${protocol}; use ${PROTOCOLS[workloadType].join(' or ')}`,
      'UnsupportedProtocol',
    );
  }
  if (workloadType === 'sandbox' && !sandboxInstalled) {
    refuse(
      'agent.workloadType',
      'the Sandbox CRD is not installed; install agent-sandbox, or use a deployment or job',
      'UnsupportedWorkloadType',
    );
  }
  if (agent.slug !== undefined && workloadType !== 'job') refuse('agent.slug', 'needs workloadType: job');
  delegation.requestedEgress.forEach((host, index) => {
    if (!canonicalHost(host))
      refuse(
        `delegation.requestedEgress[${index}]`,
        'must be one host[:port] or IP address, without scheme, path or wildcard',
      );
  });
  return [...flaws, ...taskFlaws(stated, spec), ...portFlaws(spec), ...resourceFlaws(stated)];
}

function taskFlaws(stated: RequestSpec, { mode, task, agent }: FilledSpec): Refusal[] {
  const flawIf = (wrong: unknown, field: string, message: string) =>
    wrong ? [refusal('InvalidRequest', `spec.${field}`, message)] : [];
  const runsCommand = agent.workloadType === 'sandbox' && agent.protocol === 'exec' && isInvoked(stated);
  return [
    ...flawIf(mode === 'subagent' && !task, 'task', 'is required for a subagent; add task.prompt'),
    ...flawIf(
      task?.context?.packageRefs?.length,
      'task.context.packageRefs',
      'is not supported; use configMapRefs or a workspace',
    ),
    ...flawIf(
      runsCommand && !agent.execCommand?.length,
      'agent.execCommand',
      'is required for a task over exec; name the command that the sandbox runs',
    ),
  ];
}

function portFlaws({ agent: { servicePorts } }: FilledSpec): Refusal[] {
  const flaw = (index: number, key: string, message: string) =>
    refusal('InvalidRequest', `spec.agent.servicePorts[${index}].${key}`, message);
  return [
    ...(servicePorts[0]?.protocol === 'TCP'
      ? []
      : [flaw(0, 'protocol', 'must be TCP, since the agent is called on the first port')]),
    ...repeats(servicePorts, ({ name }) => name).map((index) =>
      flaw(index, 'name', 'is used twice; name each port'),
    ),
    ...repeats(servicePorts, ({ port, protocol }) => `${port}/${protocol}`).map((index) =>
      flaw(index, 'port', 'is used twice'),
    ),
  ];
}

function resourceFlaws({ agent }: RequestSpec): Refusal[] {
  return (['cpu', 'memory'] as const).flatMap((resource) => {
    const wanted = agent?.resources?.requests?.[resource];
    const limit = agent?.resources?.limits?.[resource];
    if (wanted === undefined || limit === undefined || compareQuantities(wanted, limit) <= 0) return [];
    return refusal(
      'InvalidRequest',
      `spec.agent.resources.requests.${resource}`,
      `is above its own limit of ${limit}; lower it or raise the limit`,
    );
  });
}

type Idle = [field: string, isIdle: (stated: RequestSpec, spec: FilledSpec) => unknown, why: string];

const isJob = (spec: FilledSpec) => spec.agent.workloadType === 'job';

export const isRoutable = (spec: FilledSpec): boolean =>
  spec.agent.workloadType === 'deployment' && spec.mode === 'standalone';

const IDLE_FIELDS: Idle[] = [
  [
    'agent.source',
    (_, { agent }) => agent.source && agent.deploymentMethod === 'image',
    'the agent runs from its image',
  ],
  [
    'agent.acpPath',
    ({ agent }, spec) => agent?.acpPath && spec.agent.protocol !== 'acp',
    'the protocol is not acp',
  ],
  [
    'agent.execCommand',
    (_, spec) => spec.agent.execCommand && (spec.agent.protocol !== 'exec' || isJob(spec)),
    'only a sandbox runs it, over exec',
  ],
  [
    'agent.servicePorts',
    ({ agent }, spec) => agent?.servicePorts?.length && isJob(spec) && spec.agent.protocol === 'exec',
    'a job has no Service',
  ],
  [
    'task',
    (stated) => stated.task && !isInvoked(stated),
    'a standalone agent runs its task only if spec.execution is set',
  ],
  ['execution', ({ task, execution }) => execution && !task, 'there is no task'],
  [
    'delegation.workspace',
    (_, { delegation }) => delegation.workspace && delegation.workspaceAccess === 'none',
    'workspaceAccess is none',
  ],
  [
    'materialization.createRoute',
    (_, spec) => spec.materialization.createRoute && !isRoutable(spec),
    'only a standalone deployment gets a route',
  ],
  [
    'materialization.authBridgeEnabled',
    (_, spec) => spec.materialization.authBridgeEnabled && isJob(spec),
    'Rossoctl injects no sidecar into a job',
  ],
  ...(['authBridgeMode', 'mtlsMode', 'spireEnabled'] as const).map((key): Idle => [
    `materialization.${key}`,
    (_, { materialization: m }) => m[key] && !m.authBridgeEnabled,
    'AuthBridge is off',
  ]),
  [
    'materialization.outboundRoutes',
    (_, { materialization: m }) => m.outboundRoutes.length > 0 && !m.authBridgeEnabled,
    'AuthBridge is off',
  ],
  [
    'materialization.outboundRoutes[].token_scopes',
    (_, spec) => spec.materialization.outboundRoutes.some((route) => route.token_scopes),
    "Rossoctl's per-agent routes have no scopes",
  ],
  [
    'materialization.defaultOutboundPolicy',
    (_, spec) => spec.materialization.defaultOutboundPolicy,
    'Rossoctl sets it for a whole namespace',
  ],
  [
    'materialization.persistentStorage.size',
    ({ materialization: m }) => m?.persistentStorage?.size && !m.persistentStorage.enabled,
    'enabled is not true',
  ],
];

const noEffect = (field: string, why: string): string => `spec.${field} has no effect: ${why}`;

/** A warning for each field that is set and changes nothing. */
export function idleFields(
  stated: RequestSpec,
  spec: FilledSpec,
  wishes: readonly Wish[],
  admitted: Items,
): string[] {
  const hasModel = admitted.model.length > 0;
  const unmounted = admitted.workspaceAccess.length > 0 && !wishes.some(({ kind }) => kind === 'workspace');
  return [
    ...(unmounted
      ? [noEffect('delegation.workspaceAccess', 'there is no workspace; name one in delegation.workspace')]
      : []),
    ...IDLE_FIELDS.filter(([, isIdle]) => isIdle(stated, spec)).map(([field, , why]) => noEffect(field, why)),
    ...spec.agent.envVars.flatMap(({ name }, index) =>
      isReservedVariable(name, hasModel) ? noEffect(`agent.envVars[${index}]`, `Remit sets ${name}`) : [],
    ),
  ];
}
