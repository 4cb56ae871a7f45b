// A tool server that honours Remit's capability tokens. It needs jose and nothing of Remit's.
//
//   ISSUER    the gateway's --issuer
//   PAGES     the URLs that it can find, separated by spaces
//   HOST, PORT

import { createServer } from 'node:http';
import { createRemoteJWKSet, jwtVerify } from 'jose';

const { ISSUER: issuer = 'http://remit-gateway.remit-system.svc:8080', PAGES = '' } = process.env;
const { HOST = '127.0.0.1', PORT = '8000' } = process.env;

const keys = createRemoteJWKSet(new URL('/.well-known/jwks.json', issuer));

async function search(authorization: string, query: string): Promise<[status: number, body: object]> {
  const verified = await jwtVerify<{ scope: string }>(authorization.replace(/^Bearer /, ''), keys, {
    issuer,
    // A token that was handed to another tool is of no use here.
    audience: 'search',
    typ: 'at+jwt',
    algorithms: ['ES256'],
  }).catch(() => undefined);
  if (!verified) return [401, { error: 'invalid_token' }];

  const { scope, sub, act } = verified.payload;
  if (!scope.split(' ').includes('web.search')) return [403, { error: 'insufficient_scope' }];
  console.log(JSON.stringify({ for: sub, by: act }));
  return [200, { pages: PAGES.split(' ').filter((page) => page && page.includes(query)) }];
}

createServer((request, response) => {
  const query = new URLSearchParams(request.url?.split('?')[1]).get('q') ?? '';
  void search(request.headers.authorization ?? '', query).then(([status, body]) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
  );
}).listen(Number(PORT), HOST);
