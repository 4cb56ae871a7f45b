// The floor: two webhooks that read the review and allow it. Given a patch, the first answers every review with it.
import { readFileSync } from 'node:fs';
import { fastify } from 'fastify';

const [port = '', cert = '', key = '', patch] = process.argv.slice(2);

const app = fastify({
  https: { cert: readFileSync(cert), key: readFileSync(key) },
  keepAliveTimeout: 120_000,
});
for (const path of ['/mutate', '/validate']) {
  const change = path === '/mutate' && patch !== undefined && { patchType: 'JSONPatch', patch };
  app.post<{ Body: { request: { uid: string } } }>(path, ({ body }) => ({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid: body.request.uid, allowed: true, ...change },
  }));
}
await app.listen({ host: '127.0.0.1', port: Number(port) });
