import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { FastifyReply } from 'fastify';
import type { AuditRecord } from '../api/log.ts';
import { requests } from '../api/resources.ts';
import type { ClusterAccess } from '../kube/watch.ts';
import { httpServer, type TlsFiles } from '../runtime/http-server.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { watchedFile } from '../runtime/watched-file.ts';
import { parseKeys, signerOf } from '../signing/keys.ts';
import { startCaches } from './caches.ts';
import type { Admission } from './context.ts';
import { FairShare } from './fair-share.ts';
import { admissionMetrics } from './metrics.ts';
import {
  MAX_REFUSALS,
  parseReview,
  peek,
  responseTo,
  type AdmissionRequest,
  type Verdict,
} from './protocol.ts';
import { route, type Webhook } from './route.ts';

/** The API server takes an object of up to 3 MiB, and the review of an update holds it twice. */
const BODY_LIMIT = 8 * 2 ** 20;

/** Costs in milliseconds, for sharing the server fairly. Those of judging a byte are the most that it can take. */
const COST = { step: 0.00007, readByte: 0.00001, requestByte: 0.0002, policyByte: 0.0005 };
/** A request up to this size is charged for its steps, but not for its time. */
const ORDINARY_BYTES = 16 * 1024;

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

let batch: Promise<unknown> | undefined;

/**
 * Resolves once every waiting connection has been read. Reviews that arrive together are then decided together and
 * answered together, which costs far less than a system call between every two decisions.
 */
const nextBatch = () => (batch ??= setImmediate().then(() => (batch = undefined)));

export interface WebhookSettings {
  port: number;
  tls: TlsFiles;
  stampKeys: string;
}

export async function startWebhook(
  runtime: Runtime & ClusterAccess,
  { port, tls, stampKeys }: WebhookSettings,
): Promise<void> {
  const { client, systemNamespace, log } = runtime;
  const metrics = admissionMetrics(runtime.metrics);
  const shares = new FairShare({ now: () => performance.now(), sleep, random: Math.random });
  const admission: Admission = {
    client,
    systemNamespace,
    keys: await watchedFile(runtime, stampKeys, (text) => signerOf(parseKeys(text))),
    caches: startCaches(client, runtime.watch),
    charge: (namespace, steps) => shares.charge(namespace, steps * COST.step),
    record(entry) {
      runtime.audit(entry);
      metrics.count(entry);
    },
  };

  function verdictOn(webhook: Webhook, request: AdmissionRequest, bytes: number): Verdict | Promise<Verdict> {
    const started = performance.now();
    const verdict = route(webhook, admission, request);
    // Time alone would charge tenants for a busy machine, and size alone would take a long prompt for many small values.
    const most =
      request.kind.kind === requests.kind
        ? Math.max(0, bytes - ORDINARY_BYTES) * COST.requestByte
        : bytes * COST.policyByte;
    shares.charge(
      request.namespace ?? '',
      bytes * COST.readByte + Math.min(most, performance.now() - started),
    );
    return verdict;
  }

  async function answer(webhook: Webhook, body: Buffer, reply: FastifyReply): Promise<object> {
    const { request, uid, problem } = parseReview(body);
    if (!request) {
      const message = `not an AdmissionReview: ${problem}`;
      if (uid !== undefined) return responseTo(uid, { allowed: false, code: 400, message });
      reply.statusCode = 400;
      return { message };
    }
    try {
      const verdict = await verdictOn(webhook, request, body.length);
      const decidedCreate = webhook === 'mutate' && request.operation === 'CREATE';
      if ('refusals' in verdict && !decidedCreate) admission.record(refusalRecord(request, verdict));
      return responseTo(request.uid, verdict);
    } catch (err) {
      log.error({ err, webhook }, 'review failed');
      return responseTo(request.uid, CRASHED);
    }
  }

  const app = await httpServer(runtime, { tls, bodyLimit: BODY_LIMIT });
  // Parsing a large review is heavy too, so it waits for the namespace's turn.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_, body, done) => done(null, body));
  for (const webhook of ['mutate', 'validate'] as const) {
    app.post<{ Body?: Buffer }>(`/${webhook}`, async ({ body = Buffer.alloc(0) }, reply) => {
      const started = performance.now();
      await nextBatch();
      const response = await shares.inTurn(peek(body, 'namespace'), webhook, () =>
        answer(webhook, body, reply),
      );
      metrics.observe(webhook, (performance.now() - started) / 1000);
      return response ?? responseTo(peek(body, 'uid'), BUSY);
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
