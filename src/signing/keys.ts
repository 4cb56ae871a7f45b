import { createPrivateKey, sign } from 'node:crypto';
import { calculateJwkThumbprint, createLocalJWKSet, exportJWK, generateKeyPair, jwtVerify } from 'jose';
import { z } from 'zod';
import { fieldName, parse } from '../api/parse.ts';

const ALGORITHM = 'ES256';

const Key = z.object({
  kty: z.literal('EC'),
  crv: z.literal('P-256'),
  x: z.string(),
  y: z.string(),
  d: z.string().optional(),
  kid: z.string(),
  alg: z.literal(ALGORITHM).default(ALGORITHM),
  use: z.literal('sig').default('sig'),
});

const KeySet = z.object({ keys: z.array(Key).min(1) });

/** A JWKS. In a private one the first key signs, and the others are kept so that what they signed still verifies. */
export type KeySet = z.infer<typeof KeySet>;

/** The `typ` header of each signed thing, so that none can pass as another. */
export type SignedType = 'remit-stamp+jwt' | 'remit-approval+jwt' | 'at+jwt';

export interface Verifier {
  /** The claims. Rejects with jose's errors: `JWKSNoMatchingKey` means that the `kid` is unknown. */
  verify(type: SignedType, jws: string): Promise<unknown>;
}

export interface Signer extends Verifier {
  publicKeys: KeySet;
  sign(type: SignedType, claims: object): string;
}

export async function generateKeys(): Promise<KeySet> {
  const jwk = await exportJWK((await generateKeyPair(ALGORITHM, { extractable: true })).privateKey);
  return { keys: [Key.parse({ ...jwk, kid: await calculateJwkThumbprint(jwk) })] };
}

export const publicKeys = ({ keys }: KeySet): KeySet => ({ keys: keys.map(({ d, ...key }) => key) });

/** Puts a new signing key first. The old ones lose their private halves. */
export const rotateKeys = async (current: KeySet): Promise<KeySet> => ({
  keys: [...(await generateKeys()).keys, ...publicKeys(current).keys],
});

/** The errors never quote the text, which may hold a private key. */
export function parseKeys(text: string): KeySet {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw new Error('not a JWKS: it is not JSON');
  }
  const { value, problems } = parse(KeySet, json, []);
  if (value) return value;
  throw new Error(
    `not a JWKS of P-256 keys: ${problems.map((p) => `${fieldName(p.path)}: ${p.message}`).join('; ')}`,
  );
}

export function verifierOf(keys: KeySet): Verifier {
  const known = createLocalJWKSet(publicKeys(keys));
  return {
    verify: async (typ, jws) => (await jwtVerify(jws, known, { typ, algorithms: [ALGORITHM] })).payload,
  };
}

const base64url = (json: object) => Buffer.from(JSON.stringify(json)).toString('base64url');

/** Signs with Node itself: jose goes through WebCrypto, which costs four times as much. */
export function signerOf(keys: KeySet): Signer {
  const [first] = keys.keys;
  if (!first?.d) throw new Error('the first key has no private part, so it cannot sign');
  const key = createPrivateKey({ key: first, format: 'jwk' });
  return {
    ...verifierOf(keys),
    publicKeys: publicKeys(keys),
    sign(typ, claims) {
      const signed = `${base64url({ alg: ALGORITHM, typ, kid: first.kid })}.${base64url(claims)}`;
      const signature = sign('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' });
      return `${signed}.${signature.toString('base64url')}`;
    },
  };
}
