import type { FastifyError, FastifyInstance, FastifyRequest } from 'fastify';
import { messageOf } from '../api/text.ts';
import { keyOf } from '../kube/store.ts';
import type { Logger } from '../runtime/logger.ts';
import type { Authenticate, Caller } from './authenticate.ts';
import { Denial, unavailable } from './denial.ts';
import type { RateLimit } from './limits.ts';

const RESOURCE_METADATA = '/.well-known/oauth-protected-resource/mcp';

export interface Door {
  /** An `onRequest` hook, so that no stranger's body is read. */
  admit: (request: FastifyRequest) => Promise<void>;
  callerOf: (request: FastifyRequest) => Caller;
}

interface Needs {
  authenticate: Authenticate;
  /** Of calls, by agent. */
  calls: RateLimit;
  log: Logger;
  issuer: string;
  oidcIssuer?: string;
}

/** Lets agents in, and answers everyone else, and every error, in OAuth's shape. */
export function guard(app: FastifyInstance, { authenticate, calls, log, issuer, oidcIssuer }: Needs): Door {
  let challenge = 'Bearer error="invalid_token"';
  if (oidcIssuer) {
    challenge += `, resource_metadata="${new URL(RESOURCE_METADATA, issuer).href}"`;
    app.get(RESOURCE_METADATA, () => ({
      resource: new URL('/mcp', issuer).href,
      authorization_servers: [oidcIssuer],
      bearer_methods_supported: ['header'],
    }));
  }

  function denialOf(error: FastifyError | Denial): Denial {
    if (error instanceof Denial) return error;
    const { statusCode = 500, message } = error;
    if (statusCode < 500) return new Denial(statusCode, 'invalid_request', message);
    log.warn({ error: messageOf(error) }, 'could not answer a call');
    return unavailable('the gateway cannot reach Kubernetes');
  }

  app.setErrorHandler<FastifyError | Denial>((error, _, reply) => {
    const { status, code, message } = denialOf(error);
    if (status === 401) reply.header('www-authenticate', challenge);
    if (status === 429 || status === 503) reply.header('retry-after', '1');
    return reply.code(status).send({ error: code, error_description: message });
  });

  app.decorateRequest('caller');
  return {
    async admit(request) {
      const caller = await authenticate(request);
      calls.spend(keyOf(caller));
      request.setDecorator('caller', caller);
    },
    callerOf: (request) => request.getDecorator<Caller>('caller'),
  };
}
