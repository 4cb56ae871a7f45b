import { Environment } from '@marcbachmann/cel-js';
import { restrain } from './internals.ts';
import { Cidr, Ip } from './library/network.ts';
import { Quantity } from './library/quantity.ts';
import { Duration, Timestamp } from './library/time.ts';
import { Url } from './library/url.ts';
import { MACROS } from './nodes/call.ts';
import { OBJECT_TYPES } from './schema.ts';

const OPAQUE_TYPES = { timestamp: Timestamp, duration: Duration, Quantity, URL: Url, IP: Ip, CIDR: Cidr };

/** With the length of the source, these bound the time to compile and the stack to evaluate. */
export const MAX_NODES = 500;
export const MAX_DEPTH = 64;

function create(): Environment {
  const environment = new Environment({
    enableOptionalTypes: true,
    limits: { maxAstNodes: MAX_NODES, maxDepth: MAX_DEPTH },
  });
  for (const [name, ctor] of Object.entries(OPAQUE_TYPES)) environment.registerType(name, ctor);
  // Objects are typed for the checker alone. Their values are maps, and stay so.
  for (const name of OBJECT_TYPES.keys())
    environment.registerType(name, { ctor: function () {}, convert: (map: unknown) => map });
  restrain(environment, new Set(MACROS));
  return environment;
}

let shared: Environment | undefined;

/** Made at first use, so that a command that reads no policy does not wait for it. */
export function environment(): Environment {
  return (shared ??= create());
}
