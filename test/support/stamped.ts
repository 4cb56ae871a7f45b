import { decisionRecord } from '../../src/admission/decision-log.ts';
import { claimsOf, imprintOf } from '../../src/admission/imprint.ts';
import type { AdmissionRequest } from '../../src/admission/protocol.ts';
import { NO_SCOPE } from '../../src/analysis/recorded.ts';
import type { AuditRecord } from '../../src/api/log.ts';
import { STAMPED } from '../../src/api/names.ts';
import type { RequestSpec } from '../../src/api/request.ts';
import type { KubeObject } from '../../src/api/resources.ts';
import { impersonated, type UserInfo } from '../../src/resolve/caller.ts';
import { generateKeys, signerOf } from '../../src/signing/keys.ts';
import { signStamp } from '../../src/signing/stamp.ts';
import { IMAGE, NOW, world } from './world.ts';

/** As a file or a watch would deliver it: a copy, without undefined fields. */
export const asJson = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

/** A line as a server's logger writes it. */
export const logLine = (time: string, record: AuditRecord): string =>
  JSON.stringify({
    level: 'info',
    time,
    component: record.event === 'admission' || record.event === 'approval' ? 'webhook' : 'reconciler',
    ...record,
  });

type Start = Extract<AuditRecord, { event: 'start' }>;

export const startRecord = (
  who: Pick<Start, 'namespace' | 'name' | 'uid'>,
  rest: Partial<Start> = {},
): Start => ({
  event: 'start',
  ...who,
  agent: `dyn-${who.name}`,
  requester: 'user:alice',
  root: 'user:alice',
  ancestors: [],
  image: IMAGE,
  admitted: NO_SCOPE,
  secrets: [],
  policies: {},
  ...rest,
});

/** A `world` whose requests are stamped, and whose decisions are logged, by the webhook's own code. */
export async function stampingWorld(...objects: KubeObject[]) {
  const signer = signerOf(await generateKeys());
  const place = world(...objects);
  const alice = impersonated('alice');
  const reviewOf = (userInfo: UserInfo) => ({ userInfo }) as AdmissionRequest;

  function start(name: string, spec: RequestSpec, user = alice) {
    const review = place.ask(spec, user, { name });
    if (!review.allowed) throw new Error(JSON.stringify(review.refusals));
    const started = place.start(spec, user, name);
    const imprint = imprintOf(review);
    const stamp = signStamp(signer, claimsOf(review, imprint, reviewOf(user), NOW / 1000));
    const annotations = { ...imprint.annotations, [STAMPED.stamp]: stamp } as Record<string, string>;
    const request = asJson({ ...started.request, metadata: { ...started.request.metadata, annotations } });
    return { ...started, request };
  }

  const decision = (name: string, spec: unknown, user = alice): AuditRecord =>
    decisionRecord(
      { metadata: { name, namespace: 'team1' } },
      reviewOf(user),
      place.ask(spec, user, { name }),
    );

  return { signer, start, decision };
}
