import type { Kind } from '../api/decision.ts';
import { canonicalHost } from '../scope/hosts.ts';
import { canonicalImage } from '../scope/images.ts';
import { accessItems, canonicalSkill, KINDS, listOf } from '../scope/kinds.ts';
import type { FilledSpec } from './defaults.ts';

/** One item that a request asks for. */
export interface Wish {
  kind: Kind;
  item: string;
  field: string;
  /** What happens if it is not allowed: the request is refused, the item is dropped, or nothing is said. */
  otherwise: 'refuse' | 'drop' | 'ignore';
}

export interface Inherited {
  sharesAccount: boolean;
  /** The parent's, for a child that names none. */
  workspace?: string;
}

/** Every way in which a request reaches for something. A new reference field in the schema needs a line here. */
export function wishesOf(spec: FilledSpec, inherited: Inherited): Wish[] {
  const { agent, delegation, materialization, task } = spec;
  const wishes = new Map<string, Wish>();
  const wish = (kind: Kind, field: string, items: (string | undefined)[], otherwise?: Wish['otherwise']) => {
    otherwise ??= KINDS[kind].refusal ? 'refuse' : 'drop';
    for (const item of items) {
      const key = `${kind} ${item ?? ''}`;
      if (item !== undefined && !wishes.has(key))
        wishes.set(key, { kind, item, field: `spec.${field}`, otherwise });
    }
  };
  const feature = (name: string, field: string, used: unknown, otherwise?: 'ignore') => {
    if (used) wish('features', field, [name], otherwise);
  };

  // What the workload cannot run without comes first, so that asking for it twice cannot make it optional.
  wish('images', 'agent.image.containerImage', [agent.image && canonicalImage(agent.image.containerImage)]);
  wish('imagePullSecrets', 'agent.image.imagePullSecret', [agent.image?.imagePullSecret]);
  agent.envVars.forEach(({ valueFrom }, index) => {
    if (!valueFrom) return;
    wish(
      'credentials',
      `agent.envVars[${index}].valueFrom.secretKeyRef`,
      [valueFrom.secretKeyRef?.name],
      'refuse',
    );
    wish('configMaps', `agent.envVars[${index}].valueFrom.configMapKeyRef`, [
      valueFrom.configMapKeyRef?.name,
    ]);
  });
  wish(
    'configMaps',
    'task.context.configMapRefs',
    task?.context?.configMapRefs?.map(({ name }) => name) ?? [],
  );
  wish(
    'audiences',
    'materialization.outboundRoutes',
    materialization.outboundRoutes.map((route) => route.target_audience),
  );
  for (const key of ['command', 'args', 'execCommand'] as const)
    feature('command', `agent.${key}`, agent[key]?.length);
  feature('route', 'materialization.createRoute', materialization.createRoute);
  feature('authBridge', 'materialization.authBridgeEnabled', materialization.authBridgeEnabled);
  feature('sharedServiceAccount', 'environment', inherited.sharesAccount);
  feature('externalSkills', 'agent.skills', agent.skills.length, 'ignore');

  wish('capabilities', 'delegation.requestedCapabilities', delegation.requestedCapabilities);
  wish('credentials', 'delegation.requestedCredentials', delegation.requestedCredentials);
  wish('egress', 'delegation.requestedEgress', delegation.requestedEgress.map(canonicalHost));
  wish(
    'skills',
    'agent.skills',
    agent.skills.map((name) => canonicalSkill(name)),
  );
  wish('model', 'agent.modelRef', [agent.modelRef]);
  const access = accessItems(delegation.workspaceAccess);
  wish(
    'workspace',
    'delegation.workspace',
    listOf(delegation.workspace ?? (access.length > 0 ? inherited.workspace : undefined)),
  );
  wish('workspaceAccess', 'delegation.workspaceAccess', access);
  return [...wishes.values()];
}
