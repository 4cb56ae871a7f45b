/** What expressions see of one request, as plain JSON. */
export interface Facts {
  object: unknown;
  requester: {
    type: string;
    name: string;
    namespace: string;
    groups: string[];
    extra: Record<string, string[]>;
  };
  parent: { name: string; depth: number } | null;
  session: { state: Record<string, unknown> };
  namespaceObject: unknown;
  image: { registry: string; repository: string; tag: string; digest: string };
  now: Date;
}

function fromJson(json: unknown): unknown {
  if (typeof json === 'number') return Number.isInteger(json) ? BigInt(json) : json;
  if (typeof json !== 'object' || json === null || json instanceof Date) return json;
  if (Array.isArray(json)) return json.map(fromJson);
  return new Map(Object.entries(json).map(([key, value]) => [key, fromJson(value)]));
}

export class Bindings {
  readonly read: (name: string) => unknown;

  constructor(read: (name: string) => unknown) {
    this.read = read;
  }

  withVariables(get: (name: string) => unknown): Bindings {
    const variables = Object.assign(new Map(), { get });
    return new Bindings((name) => (name === 'variables' ? variables : this.read(name)));
  }

  withItem(item: string): Bindings {
    return new Bindings((name) => (name === 'item' ? item : this.read(name)));
  }
}

export function bind(facts: Facts): Bindings {
  return new Bindings((name) => fromJson(facts[name as keyof Facts]));
}
