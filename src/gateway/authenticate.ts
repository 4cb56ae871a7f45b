import type { FastifyRequest } from 'fastify';
import { decodeJwt, type JWTPayload } from 'jose';
import { LRUCache } from 'lru-cache';
import { sha256 } from '../api/digest.ts';
import { AUDIENCE, GENERATED_PREFIX } from '../api/names.ts';
import { tokenReviews } from '../api/resources.ts';
import type { KubeClient } from '../kube/client.ts';
import { agentNameOf, serviceAccountOf, sessionOf, type UserInfo } from '../resolve/caller.ts';
import type { Logger } from '../runtime/logger.ts';
import type { Cache, RunningAgent } from './cache.ts';
import { accessDenied, Denial, invalidToken } from './denial.ts';
import type { RateLimit } from './limits.ts';
import { type OidcOptions, oidcVerifier } from './oidc.ts';

/** How long a static agent's token outlives its pod or account. A dynamic agent's end is seen at once. */
const REVIEW_TTL_MS = 30_000;

/** An agent that has proved who it is. */
export interface Caller {
  namespace: string;
  /** A static agent's ServiceAccount, or a dynamic one's generated name. */
  name: string;
  session: string;
  /** The `X-Session-Id` that its harness set. */
  division?: string;
  /** Absent for a static agent. */
  agent?: RunningAgent;
}

/** Rejects with a `Denial`. */
export type Authenticate = (request: Pick<FastifyRequest, 'headers' | 'ip'>) => Promise<Caller>;

interface Needs {
  client: KubeClient;
  cache: Cache;
  log: Logger;
  /** Of failed attempts, by address. */
  failures: RateLimit;
  oidc?: OidcOptions;
}

type Subject = UserInfo & { sid?: string };

export function authenticator({ client, cache, log, failures, oidc }: Needs): Authenticate {
  const verifyOidc = oidc && oidcVerifier(oidc, log);
  const subjects = new LRUCache<string, Promise<Subject>>({ max: 10_000, ttl: REVIEW_TTL_MS });

  async function review(token: string): Promise<Subject> {
    const { status } = await client.create<{
      status: { authenticated?: boolean; audiences?: string[]; user: UserInfo };
    }>(tokenReviews, { spec: { token, audiences: [AUDIENCE] } }, { timeoutMs: 10_000 });
    // An authenticator that knows nothing of audiences accepts a token without naming ours.
    if (status.authenticated && status.audiences?.includes(AUDIENCE)) return status.user;
    throw invalidToken('Kubernetes does not accept the token; it may have outlived its pod or account');
  }

  async function verify(token: string, address: string): Promise<Subject> {
    failures.check(address);
    try {
      const { iss, aud = [] } = claimsOf(token);
      if (verifyOidc && iss === oidc.issuer) return await verifyOidc(token);
      if (![aud].flat().includes(AUDIENCE)) throw invalidToken(`the token's audience must be ${AUDIENCE}`);
      return await review(token);
    } catch (error) {
      if (error instanceof Denial) failures.spend(address);
      throw error;
    }
  }

  function subjectOf(token: string, address: string): Promise<Subject> {
    const key = sha256(token);
    let subject = subjects.get(key);
    if (!subject) {
      const { exp } = claimsOf(token);
      const ttl = Math.min(REVIEW_TTL_MS, Math.floor(Number(exp) * 1000 - Date.now()));
      if (!(ttl > 0)) throw invalidToken('the token has expired, or has no expiry');
      subjects.set(key, (subject = verify(token, address)), { ttl });
      subject.catch(() => subjects.delete(key));
    }
    return subject;
  }

  return async ({ headers, ip }) => {
    const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
    if (!token) throw invalidToken(`send a ServiceAccount token with the audience ${AUDIENCE} as bearer`);
    const user = await subjectOf(token, ip);
    const account = serviceAccountOf(user.username);
    if (!account) throw accessDenied('only agents use the gateway; people create requests with kubectl');
    cache.assertFresh();

    const { namespace } = account;
    const name = agentNameOf(account.name, user);
    const division = headers['x-session-id']?.toString();
    const caller = {
      namespace,
      name,
      division,
      session: sessionOf(user, { sid: user.sid, header: division }),
    };
    if (!name.startsWith(GENERATED_PREFIX)) return caller;

    const known = cache.agent(namespace, name);
    if (!known) failures.spend(`${namespace}/${name}`);
    const agent = known ?? (await cache.find(namespace, name));
    // Whoever makes pods can name one after an agent, but cannot thereby get that agent's account.
    if (agent?.serviceAccount !== account.name)
      throw accessDenied(`the agent ${name}, or one of its ancestors, is not running`);
    return { ...caller, agent };
  };
}

function claimsOf(token: string): JWTPayload {
  try {
    return decodeJwt(token);
  } catch {
    throw invalidToken('the token is not a JWT');
  }
}
