import { randomUUID } from 'node:crypto';
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { identityRef } from '../api/decision.ts';
import { list, literal, object } from '../api/fields.ts';
import { sortedSet } from '../api/lists.ts';
import { fieldName, parse } from '../api/parse.ts';
import { shorten } from '../api/text.ts';
import type { Watched } from '../runtime/watched-file.ts';
import type { Signer } from '../signing/keys.ts';
import type { RunningAgent } from './cache.ts';
import { accessDenied, Denial } from './denial.ts';
import type { Door } from './door.ts';
import type { RecordRefusal } from './refusals.ts';

/** Of a token whose agent asks for no audience. */
const DEFAULT_AUDIENCE = 'remit-tools';

/** OAuth would ignore an unknown parameter, but then a misspelt `scope` would widen the token. */
const TokenRequest = object({
  grant_type: z.literal('client_credentials').optional(),
  scope: z
    .string()
    .transform((text) => text.split(' ').filter(Boolean))
    .pipe(list(literal(128), 256))
    .optional(),
  audience: literal(253).optional(),
  /** OAuth clients send it unasked. The bearer says who is calling. */
  client_id: z.string().optional(),
});

interface Needs {
  door: Door;
  signer: Watched<Signer>;
  recordRefusal: RecordRefusal;
  issuer: string;
  tokenSeconds: number;
}

interface Actor {
  sub: string;
  act?: Actor;
}

/** As RFC 8693 nests them: the agent outermost, then its parent, and so on. */
function actorsOf({ namespace, name, lineage }: RunningAgent): Actor {
  const sub = (name: string) => identityRef({ type: 'agent', namespace, name });
  const act = lineage.ancestors.reduce<Actor | undefined>(
    (earlier, ancestor) => ({ sub: sub(ancestor.name), act: earlier }),
    undefined,
  );
  return { sub: sub(name), act };
}

function parseForm(text: string): Record<string, string> {
  const form = new URLSearchParams(text);
  const fields = Object.fromEntries(form);
  if (Object.keys(fields).length < form.size)
    throw new Denial(400, 'invalid_request', 'a parameter is repeated; a token has one scope and audience');
  return fields;
}

/** `POST /token`, and the keys that verify what it gives. */
export function serveTokens(app: FastifyInstance, needs: Needs): void {
  const { door, signer, recordRefusal, issuer, tokenSeconds } = needs;

  app.get('/.well-known/jwks.json', (_, reply) =>
    reply.header('cache-control', 'max-age=60').send(signer.current.publicKeys),
  );

  app.addContentTypeParser(
    'application/x-www-form-urlencoded',
    { parseAs: 'string' },
    (_: unknown, text: string) => Promise.resolve(text).then(parseForm),
  );

  app.post('/token', { onRequest: door.admit, bodyLimit: 64 * 1024 }, async (request, reply) => {
    const { name, agent } = door.callerOf(request);
    if (!agent) throw accessDenied(`${name} is a static agent; only admitted requests get tokens`);
    const { value, problems } = parse(TokenRequest, request.body || {}, []);
    if (!value) {
      const causes = problems.map(({ path, message }) => `${fieldName(path) || 'body'}: ${message}`);
      throw new Denial(400, 'invalid_request', causes.join('; '));
    }

    const held = agent.holdings.items.capabilities;
    const wanted = sortedSet(value.scope ?? held);
    const missing = wanted.filter((capability) => !held.includes(capability));
    if (missing.length > 0) {
      await recordRefusal(agent, missing);
      throw new Denial(400, 'invalid_scope', `the agent does not hold ${shorten(missing.join(', '), 512)}`);
    }

    const scope = wanted.join(' ');
    const iat = Math.floor(Date.now() / 1000);
    const act = actorsOf(agent);
    const token = signer.current.sign('at+jwt', {
      iss: issuer,
      aud: value.audience ?? DEFAULT_AUDIENCE,
      sub: identityRef(agent.lineage.root),
      act,
      client_id: act.sub,
      scope,
      iat,
      exp: iat + tokenSeconds,
      jti: randomUUID(),
    });
    return reply
      .header('cache-control', 'no-store')
      .send({ access_token: token, token_type: 'Bearer', expires_in: tokenSeconds, scope });
  });
}
