import { join } from 'node:path';

/** As init.sh sets them up. The node's address is also how a pod reaches a server that a test starts. */
export const NODE_NAME = 'node1';
export const NODE_IP = '10.244.0.1';
export const POD_RANGE = '10.244.0.0/24';
export const SERVICE_RANGE = '10.96.0.0/16';

/** The node's state folder, for a process that runs inside the node. */
export function stateDir(): string {
  const dir = process.env.REMIT_NODE;
  if (!dir) throw new Error('This runs only inside the test node. Start it with `npm run test:node`.');
  return dir;
}

export const stateFile = (...names: string[]): string => join(stateDir(), ...names);
