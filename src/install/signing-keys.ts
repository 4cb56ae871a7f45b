import { PUBLIC_KEYS } from '../api/names.ts';
import { configMaps } from '../api/resources.ts';
import { messageOf } from '../api/text.ts';
import { generateKeys, type KeySet, parseKeys, publicKeys, rotateKeys } from '../signing/keys.ts';
import { readSecret, SECRET, type Upkeep, writeSecret } from './key-store.ts';
import { objectOf } from './resources.ts';

const CURRENT = 'jwks.json';
/** Present only during a rotation, so that the next run finishes one that was interrupted. */
const NEXT = 'next.json';

interface KeyUse {
  secret: string;
  /** How many keys to keep, the signing one included. */
  keep: number;
  publish?: (upkeep: Upkeep, keys: KeySet) => Promise<void>;
}

export const KEY_USES = {
  // Auditors verify stamps for as long as the requests exist.
  'stamp-keys': { secret: SECRET.stampKeys, keep: Infinity, publish: publishStampKeys },
  // Tokens expire in minutes, and the gateway publishes their keys itself.
  'token-keys': { secret: SECRET.tokenKeys, keep: 2 },
} satisfies Record<string, KeyUse>;

/** Creates a key set if there is none. A new key is known to every verifier before anything is signed with it. */
export async function maintainKeys(
  upkeep: Upkeep,
  { secret, keep, publish }: KeyUse,
  rotate: boolean,
): Promise<void> {
  const stored = await readSecret(upkeep, secret);
  const read = (key: string) => {
    try {
      return stored[key] === undefined ? undefined : parseKeys(stored[key]);
    } catch (error) {
      throw new Error(`Secret ${secret}, ${key}: ${messageOf(error)}`, { cause: error });
    }
  };

  let current = read(CURRENT);
  if (!current) {
    current = await generateKeys();
    await writeSecret(upkeep, secret, { [CURRENT]: JSON.stringify(current) });
    upkeep.report(`${secret}: created`);
  }

  let next = read(NEXT);
  if (!next && rotate) {
    next = { keys: (await rotateKeys(current)).keys.slice(0, keep) };
    current = { keys: [...current.keys, ...publicKeys(next).keys.slice(0, 1)] };
    await writeSecret(upkeep, secret, { [CURRENT]: JSON.stringify(current), [NEXT]: JSON.stringify(next) });
  }
  await publish?.(upkeep, publicKeys(current));
  if (!next) return;

  upkeep.report(`${secret}: published a new key, and waiting for the servers to load it`);
  await upkeep.settle();
  await writeSecret(upkeep, secret, { [CURRENT]: JSON.stringify(next) });
  await publish?.(upkeep, publicKeys(next));
  upkeep.report(`${secret}: signing with the new key`);
}

export async function publishStampKeys(
  { client, namespace }: Pick<Upkeep, 'client' | 'namespace'>,
  keys: KeySet,
): Promise<void> {
  const data = { [PUBLIC_KEYS.key]: JSON.stringify(keys) };
  await client.apply(configMaps, objectOf(configMaps, { namespace, name: PUBLIC_KEYS.configMap }, { data }));
}
