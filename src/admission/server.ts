import type { AuditRecord } from '../api/log.ts';
import { fieldName, valueAt } from '../api/parse.ts';
import { requests } from '../api/resources.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Watcher } from '../kube/watch.ts';
import { httpServer, type TlsFiles } from '../runtime/http-server.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { watchedFile } from '../runtime/watched-file.ts';
import { parseKeys, signerOf } from '../signing/keys.ts';
import { startCaches } from './caches.ts';
import type { Admission } from './context.ts';
import { FairShare } from './fair-share.ts';
import { admissionMetrics } from './metrics.ts';
import {
  AdmissionReview,
  MAX_REFUSALS,
  responseTo,
  type AdmissionRequest,
  type Verdict,
} from './protocol.ts';
import { route, type Webhook } from './route.ts';

/** The API server takes an object of up to 3 MiB, and the review of an update holds it twice. */
const BODY_LIMIT = 8 * 2 ** 20;

/** Rough costs in milliseconds, for sharing the server fairly. A policy's text is compiled; a request's is only read. */
const COST = { step: 0.00005, requestByte: 0.00003, policyByte: 0.0005 };

const BUSY: Verdict = {
  allowed: false,
  code: 429,
  message: 'this namespace is sending too many costly reviews; try again shortly',
};
const CRASHED: Verdict = {
  allowed: false,
  code: 500,
  message: "Remit could not decide; try again, and see the webhook's log",
};

export interface WebhookSettings {
  port: number;
  tls: TlsFiles;
  stampKeys: string;
}

export async function startWebhook(
  runtime: Runtime & { client: KubeClient; watch: Watcher; systemNamespace: string },
  { port, tls, stampKeys }: WebhookSettings,
): Promise<void> {
  const { client, systemNamespace, log } = runtime;
  const metrics = admissionMetrics(runtime.metrics);
  const shares = new FairShare();
  const admission: Admission = {
    client,
    systemNamespace,
    keys: await watchedFile(runtime, stampKeys, (text) => signerOf(parseKeys(text))),
    caches: startCaches(client, runtime.watch),
    charge: (namespace, steps) => shares.charge(namespace, steps * COST.step),
    record(entry) {
      log.info(entry);
      metrics.count(entry);
    },
  };

  async function answer(webhook: Webhook, request: AdmissionRequest, bytes: number): Promise<Verdict> {
    const {
      namespace = '',
      kind: { kind },
    } = request;
    const verdict = await shares.inTurn(namespace, () => {
      if (namespace)
        shares.charge(namespace, bytes * (kind === requests.kind ? COST.requestByte : COST.policyByte));
      return route(webhook, admission, request);
    });
    const decidedCreate = webhook === 'mutate' && request.operation === 'CREATE';
    if (verdict && 'refusals' in verdict && !decidedCreate) admission.record(refusalRecord(request, verdict));
    return verdict ?? BUSY;
  }

  // Keys such as __proto__ are a user's data here, which nothing merges into an object.
  const app = await httpServer(runtime, {
    tls,
    bodyLimit: BODY_LIMIT,
    onProtoPoisoning: 'ignore',
    onConstructorPoisoning: 'ignore',
  });
  for (const webhook of ['mutate', 'validate'] as const) {
    app.post(`/${webhook}`, async ({ body, headers }, reply) => {
      const started = performance.now();
      const { data, error } = AdmissionReview.safeParse(body);
      if (!data) {
        const [issue] = error.issues;
        const message = `not an AdmissionReview: ${fieldName(issue?.path ?? [])}: ${issue?.message ?? ''}`;
        const uid = valueAt(body, ['request', 'uid']);
        return typeof uid === 'string'
          ? responseTo(uid, { allowed: false, code: 400, message })
          : reply.code(400).send({ message });
      }
      const verdict = await answer(webhook, data.request, Number(headers['content-length'] ?? 0)).catch(
        (err: unknown) => {
          log.error({ err, webhook }, 'review failed');
          return CRASHED;
        },
      );
      metrics.observe(webhook, (performance.now() - started) / 1000);
      return responseTo(data.request.uid, verdict);
    });
  }
  await app.listen({ host: runtime.host, port });
}

function refusalRecord(
  { namespace = '', object, userInfo, kind, operation }: AdmissionRequest,
  { refusals }: Extract<Verdict, { refusals: unknown }>,
): AuditRecord {
  return {
    event: 'refusal',
    namespace,
    name: object.metadata.name,
    caller: userInfo.username,
    kind: kind.kind,
    operation,
    refusals: refusals.slice(0, MAX_REFUSALS),
  };
}
