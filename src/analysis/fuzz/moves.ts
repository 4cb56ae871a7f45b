import type { Kind } from '../../api/decision.ts';
import { isRecord } from '../../api/fields.ts';
import { valueAt } from '../../api/parse.ts';
import { canonicalImage, parseImage, type Image } from '../../scope/images.ts';
import type { Scenario } from '../suite.ts';

/** One change to a scenario, in place. */
export type Move = (scenario: Scenario) => void;

export function put(root: object, [key = '', ...rest]: readonly string[], value: unknown): void {
  if (key === '__proto__') return;
  const fields = root as Record<string, unknown>;
  if (rest.length === 0) fields[key] = structuredClone(value);
  else put(isRecord(fields[key]) ? fields[key] : (fields[key] = {}), rest, value);
}

export function add(root: object, path: readonly string[], value: unknown): void {
  const list = valueAt(root, path);
  if (!Array.isArray(list)) put(root, path, [value]);
  else if (!list.includes(value)) list.push(value);
}

const inRequest = (field: string) => ['request', ...field.split('.')];

export const setField =
  (field: string, value: unknown): Move =>
  (scenario) =>
    put(scenario, inRequest(field), value);

const addTo =
  (field: string, value: unknown): Move =>
  (scenario) =>
    add(scenario, inRequest(field), value);

const IMAGE = inRequest('agent.image.containerImage');

export const setImagePart =
  (part: keyof Image, value: string): Move =>
  (scenario) => {
    const parts = parseImage(String(valueAt(scenario, IMAGE)));
    if (!parts) return;
    const { registry, repository, tag, digest }: Image = { ...parts, [part]: value };
    const image = canonicalImage(
      `${registry}/${repository}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`,
    );
    if (image) put(scenario, IMAGE, image);
  };

const FEATURES: Partial<Record<string, Move>> = {
  route: setField('materialization.createRoute', true),
  command: setField('agent.command', ['run']),
  authBridge: setField('materialization.authBridgeEnabled', true),
  externalSkills: addTo('agent.skills', 'external'),
};

/** How a request asks for an item of each kind. */
export const ASK: Record<Kind, (item: string) => Move> = {
  images: (item) => setField('agent.image.containerImage', item),
  features: (item) => FEATURES[item] ?? (() => undefined),
  capabilities: (item) => addTo('delegation.requestedCapabilities', item),
  credentials: (item) => addTo('delegation.requestedCredentials', item),
  egress: (item) => addTo('delegation.requestedEgress', item),
  skills: (item) => addTo('agent.skills', item),
  model: (item) => setField('agent.modelRef', item),
  workspace: (item) => setField('delegation.workspace', item),
  workspaceAccess: (item) => setField('delegation.workspaceAccess', item),
  configMaps: (name) => setField('task.context.configMapRefs', [{ name }]),
  imagePullSecrets: (item) => setField('agent.image.imagePullSecret', item),
  audiences: (item) =>
    setField('materialization.outboundRoutes', [{ host: 'example.com', target_audience: item }]),
};

/** The other way to reach a Secret. */
export const askByVariable = (name: string): Move =>
  setField('agent.envVars', [{ name: 'VALUE', valueFrom: { secretKeyRef: { name, key: 'value' } } }]);

export const nameOf = ({ requester }: Scenario): string =>
  requester.user ?? requester.serviceAccount?.split('/').at(-1) ?? '';
