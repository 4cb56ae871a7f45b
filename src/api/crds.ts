import { z } from 'zod';
import { isRecord, object, opaque } from './fields.ts';
import { LedgerSpec } from './ledger.ts';
import { NamespacePolicySpec, PlatformPolicySpec } from './policy.ts';
import { ProjectSpec } from './project.ts';
import { RequestSpec } from './request.ts';
import {
  crds,
  GROUP,
  ledgers,
  namespacePolicies,
  platformPolicies,
  projects,
  requests,
  VERSION,
  type KubeObject,
  type Resource,
} from './resources.ts';
import { ReadyStatus, RequestStatus } from './status.ts';

interface Definition {
  resource: Resource;
  description: string;
  shortNames?: string[];
  spec: z.ZodType;
  status?: z.ZodType;
  /** By heading. A heading in `wide` shows only under `-o wide`. */
  columns: Record<string, string>;
  wide?: Record<string, string>;
  /** For `--field-selector`. */
  selectable?: string[];
}

const ready = '.status.conditions[?(@.type=="Ready")].status';
const policy = { status: ReadyStatus, columns: { Enforcement: '.spec.enforcement', Ready: ready } };

const definitions: Definition[] = [
  {
    resource: requests,
    description: 'Asks for a new agent, and records what it was allowed to hold and how it ended.',
    shortNames: ['dar'],
    spec: RequestSpec,
    status: RequestStatus,
    columns: {
      Phase: '.status.phase',
      Reason: '.status.reason',
      Mode: '.status.admitted.manifest.mode',
      Workload: '.status.admitted.manifest.workloadType',
      Requester: '.spec.requester.subject',
      Duration: '.status.execution.duration',
    },
    wide: { Agent: '.status.generatedAgent.name', Environment: '.spec.environment' },
    selectable: ['.status.phase', '.status.reason'],
  },
  {
    resource: platformPolicies,
    description: 'The platform tier of policy.',
    spec: PlatformPolicySpec,
    ...policy,
  },
  {
    resource: namespacePolicies,
    description: 'The namespace tier of policy.',
    spec: NamespacePolicySpec,
    ...policy,
  },
  {
    resource: projects,
    description: 'Named Job templates that member agents may launch.',
    spec: ProjectSpec,
    status: ReadyStatus,
    columns: { Organization: '.spec.organization', Ready: ready },
  },
  {
    resource: ledgers,
    description: 'What one parent agent has spawned.',
    spec: LedgerSpec,
    columns: { Namespace: '.spec.namespace', Parent: '.spec.parent' },
  },
];

/**
 * Turns JSON Schema into the structural form that CRDs need. Unknown fields are kept, not pruned, so that admission
 * sees and refuses them whatever the client's validation setting: a misspelt `when` must not vanish from a rule.
 */
function structural(schema: Record<string, unknown>, name?: string): Record<string, unknown> {
  const { anyOf, properties, items, additionalProperties, ...node } = schema;
  delete node.propertyNames;
  if (node.format === 'date-time') delete node.pattern;
  if (anyOf) return { ...node, 'x-kubernetes-int-or-string': true };
  if (isRecord(items)) return { ...node, items: structural(items) };
  if (isRecord(additionalProperties))
    return { ...node, additionalProperties: structural(additionalProperties) };
  if (isRecord(properties)) {
    node.properties = Object.fromEntries(
      Object.entries(properties).map(([name, property]) => [
        name,
        structural(property as typeof schema, name),
      ]),
    );
  }
  // Cancelling never reaches a webhook, so there the API server has to report unknown fields itself.
  if (name === 'cancellation') return node;
  return node.type === undefined || node.type === 'object'
    ? { ...node, 'x-kubernetes-preserve-unknown-fields': true }
    : node;
}

const jsonSchema = (schema: z.ZodType, target: 'openapi-3.0' | 'draft-7') =>
  z.toJSONSchema(schema, { target, io: 'input', unrepresentable: 'any' });

function definitionOf({
  resource,
  description,
  shortNames,
  spec,
  status,
  columns,
  wide = {},
  selectable,
}: Definition): KubeObject {
  const column =
    (priority: number) =>
    ([name, jsonPath]: string[]) => ({ name, type: 'string', jsonPath, priority });
  const part = (schema: z.ZodType) => structural(jsonSchema(schema, 'openapi-3.0'));
  const version = {
    name: VERSION,
    served: true,
    storage: true,
    subresources: status && { status: {} },
    selectableFields: selectable?.map((jsonPath) => ({ jsonPath })),
    additionalPrinterColumns: [
      ...Object.entries(columns).map(column(0)),
      ...Object.entries(wide).map(column(1)),
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    ],
    schema: {
      openAPIV3Schema: {
        type: 'object',
        description,
        required: ['spec'],
        properties: { spec: part(spec), status: status && part(status) },
      },
    },
  };
  return {
    apiVersion: crds.apiVersion,
    kind: crds.kind,
    metadata: { name: `${resource.plural}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: resource.namespaced ? 'Namespaced' : 'Cluster',
      names: { kind: resource.kind, plural: resource.plural, shortNames, categories: ['remit'] },
      versions: [version],
    },
  };
}

export const customResourceDefinitions = (): KubeObject[] => definitions.map(definitionOf);

/** JSON Schemas for editors, by kind, of the objects that people write. */
export function editorSchemas(): [kind: string, schema: object][] {
  return definitions
    .filter(({ resource }) => resource !== ledgers)
    .map(({ resource: { apiVersion, kind }, description, spec }) => {
      const document = object({
        apiVersion: z.literal(apiVersion),
        kind: z.literal(kind),
        metadata: opaque(),
        spec,
      });
      return [kind, jsonSchema(document.describe(description), 'draft-7')];
    });
}
