import type { z } from 'zod';
import { RequestSpec } from '../api/request.ts';

/** A CEL type's name, an object's fields, or (in brackets) a list's element. */
type Shape = string | { [field: string]: Shape } | [Shape];

function shapeOf(schema: z.core.$ZodType): Shape {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  switch (def.type) {
    case 'optional':
      return shapeOf(def.innerType);
    case 'object':
      return Object.fromEntries(Object.entries(def.shape).map(([name, field]) => [name, shapeOf(field)]));
    case 'array':
      return [shapeOf(def.element)];
    case 'string':
    case 'enum':
      return 'string';
    case 'boolean':
      return 'bool';
    case 'number':
      return 'format' in def ? 'int' : 'dyn';
    default:
      return 'dyn';
  }
}

const METADATA = { name: 'string', labels: 'map<string, string>', annotations: 'map<string, string>' };

const FACTS = {
  object: {
    apiVersion: 'string',
    kind: 'string',
    metadata: { ...METADATA, namespace: 'string' },
    spec: shapeOf(RequestSpec),
  },
  requester: {
    type: 'string',
    name: 'string',
    namespace: 'string',
    groups: 'list<string>',
    extra: 'map<string, list<string>>',
  },
  parent: { name: 'string', depth: 'int' },
  session: { state: 'map<string, dyn>' },
  namespaceObject: { metadata: METADATA },
  image: { registry: 'string', repository: 'string', tag: 'string', digest: 'string' },
  now: 'timestamp',
} satisfies Shape;

const objects = new Map<string, ReadonlyMap<string, string>>();

function declareFields(prefix: string, fields: Record<string, Shape>): ReadonlyMap<string, string> {
  return new Map(Object.entries(fields).map(([name, shape]) => [name, declare(prefix + name, shape)]));
}

function declare(path: string, shape: Shape): string {
  if (typeof shape === 'string') return shape;
  if (Array.isArray(shape)) return `list<${declare(`${path}[]`, shape[0])}>`;
  objects.set(path, declareFields(`${path}.`, shape));
  return path;
}

/** The type of each name that every expression sees. */
export const FACT_TYPES = declareFields('', FACTS);

/** The fields of each object type. A type is named after its path, which is how an error should speak of it. */
export const OBJECT_TYPES: ReadonlyMap<string, ReadonlyMap<string, string>> = objects;
