import { Timestamp } from './library/time.ts';
import { fromJson, type Value } from './values.ts';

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

export class Bindings {
  readonly fact: (name: keyof Facts) => Value;
  readonly variable: ((name: string) => unknown) | undefined;
  readonly item: string | undefined;

  constructor(fact: Bindings['fact'], variable?: Bindings['variable'], item?: string) {
    this.fact = fact;
    this.variable = variable;
    this.item = item;
  }

  /** `get` is called each time that `variables.NAME` is read. It may throw, or evaluate another program. */
  withVariables(get: (name: string) => unknown): Bindings {
    return new Bindings(this.fact, get, this.item);
  }

  withItem(item: string): Bindings {
    return new Bindings(this.fact, this.variable, item);
  }
}

/** Each part of the facts is converted when an expression first reads it, so they must not change meanwhile. */
export function bind(facts: Facts): Bindings {
  const values: Partial<Record<keyof Facts, Value>> = {};
  return new Bindings(
    (name) => (values[name] ??= name === 'now' ? Timestamp.of(facts.now) : fromJson(facts[name])),
  );
}
