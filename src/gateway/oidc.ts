import { createRemoteJWKSet, errors, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { z } from 'zod';
import { dnsLabel, objectName } from '../api/fields.ts';
import { serviceAccountUser } from '../api/names.ts';
import { messageOf } from '../api/text.ts';
import type { Logger } from '../runtime/logger.ts';
import { invalidToken, unavailable } from './denial.ts';

export interface OidcOptions {
  issuer: string;
  audience: string;
  /** The claim that names the agent. */
  agentClaim: string;
  /** Default: what the issuer's discovery document says. */
  jwksUrl?: string;
}

/** A SPIFFE ID, a Kubernetes username, or NAMESPACE/NAME. Rossoctl names its Keycloak clients in the first or last way. */
const ACCOUNT_FORMS = [
  /^spiffe:\/\/[^/]+\/ns\/([^/]+)\/sa\/([^/]+)$/,
  /^system:serviceaccount:([^:]+):([^:]+)$/,
  /^([^/]+)\/([^/]+)$/,
];

const Account = z.tuple([dnsLabel, objectName]);

/** Any other error is the issuer's fault. */
const TOKEN_FAULTS = [
  errors.JWTClaimValidationFailed,
  errors.JWTExpired,
  errors.JWTInvalid,
  errors.JWSInvalid,
  errors.JWSSignatureVerificationFailed,
  errors.JWKSNoMatchingKey,
  errors.JWKSMultipleMatchingKeys,
  errors.JOSENotSupported,
];

async function discover(issuer: string): Promise<string> {
  const url = `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
  const response = await fetch(url, { redirect: 'error', signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  const document = z.object({ issuer: z.literal(issuer), jwks_uri: z.url() });
  return document.parse(await response.json()).jwks_uri;
}

/** Verifies an issuer's token, and says which ServiceAccount it stands for. */
export function oidcVerifier({ issuer, audience, agentClaim, jwksUrl }: OidcOptions, log: Logger) {
  // Found at the first use, so that an issuer that is down does not keep the gateway from starting.
  let keys: Promise<JWTVerifyGetKey> | undefined;
  const findKeys = async () => createRemoteJWKSet(new URL(jwksUrl ?? (await discover(issuer))));

  async function claimsOf(token: string) {
    try {
      keys ??= findKeys().catch((error: unknown) => {
        keys = undefined;
        throw error;
      });
      return (await jwtVerify(token, await keys, { issuer, audience, requiredClaims: ['exp'] })).payload;
    } catch (error) {
      if (TOKEN_FAULTS.some((fault) => error instanceof fault))
        throw invalidToken(`the token is not valid: ${messageOf(error)}`);
      log.warn({ issuer, error: messageOf(error) }, "could not get the issuer's keys");
      throw unavailable("the gateway cannot get the issuer's keys");
    }
  }

  return async (token: string): Promise<{ username: string; sid?: string }> => {
    const { sid, [agentClaim]: agent } = await claimsOf(token);
    const parts = ACCOUNT_FORMS.map((form) => typeof agent === 'string' && form.exec(agent)).find(Boolean);
    const account = Account.safeParse(parts && parts.slice(1)).data;
    if (!account)
      throw invalidToken(`the claim ${agentClaim} must name an agent, as NAMESPACE/NAME or a SPIFFE ID`);
    return { username: serviceAccountUser(...account), sid: typeof sid === 'string' ? sid : undefined };
  };
}
