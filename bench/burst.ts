// 500 requests at once, until every Job exists, beside posting the objects that the reconciler made for them.
import assert from 'node:assert/strict';
import { once, EventEmitter } from 'node:events';
import { LABEL } from '../src/api/names.ts';
import { valueAt } from '../src/api/parse.ts';
import type { StoredRequest } from '../src/api/request.ts';
import { jobs, type KubeObject, pods, requests, type Resource } from '../src/api/resources.ts';
import { until } from '../src/dev/until.ts';
import type { KubeClient } from '../src/kube/client.ts';
import { watch } from '../src/kube/watch.ts';
import { resourceOf } from '../src/reconciler/generated.ts';
import { type Measure, ratio } from './harness/measure.ts';
import { inParallel, interleave, range, timed } from './harness/rounds.ts';
import { plainJob } from './harness/samples.ts';
import { teams } from './harness/stage.ts';

/** The baseline policy lets 50 agents run in a namespace. */
const BURST = { namespaces: 10, each: 50, all: 500 };
const ROUNDS = { rounds: 3, warmUp: 0 };
const CONCURRENCY = 32;

type Made = [Resource, KubeObject][];

export const measure: Measure = async function* (stage) {
  const unused = teams(2 * ROUNDS.rounds * BURST.namespaces);
  const { admin } = await stage.cluster(unused, { servers: ['webhook', 'reconciler'] });
  const running = new AbortController();
  stage.atEnd(() => running.abort());

  const seen = new Set<unknown>();
  const bursts = new EventEmitter();
  // Remit makes a Job suspended, and that does not count.
  const put = ({ metadata: { uid }, spec }: KubeObject) => {
    if (valueAt(spec, ['suspend'])) return;
    if (seen.size < seen.add(uid).size && seen.size % BURST.all === 0) bursts.emit('over');
  };
  await watch(
    admin,
    { resource: jobs },
    { put, remove: () => undefined },
    { signal: running.signal, onError: console.error },
  ).synced;

  async function round(post: (namespaces: string[]) => Promise<unknown>) {
    const namespaces = unused.splice(0, BURST.namespaces);
    const over = once(bursts, 'over', { signal: AbortSignal.timeout(120_000) });
    const time = await timed(() => Promise.all([post(namespaces), over]));
    // What follows a burst, up to its pods, must not slow the next one.
    for (const namespace of namespaces)
      await until(
        `the pods of ${namespace}`,
        async () => (await admin.list({ resource: pods, namespace })).length === BURST.each,
      );
    return time;
  }

  const spread = (namespaces: string[]) => range(BURST.each).flatMap(() => namespaces);
  let made: Made | undefined;
  const { remit, direct } = await interleave(ROUNDS, {
    remit: () =>
      round((namespaces) =>
        inParallel(CONCURRENCY, spread(namespaces), (namespace) =>
          admin.create(requests, plainJob(namespace)),
        ),
      ),
    async direct() {
      const objects = (made ??= await madeForOne(admin));
      return round((namespaces) =>
        inParallel(CONCURRENCY, [...spread(namespaces).entries()], async ([index, namespace]) => {
          for (const [resource, object] of objects)
            await admin.create(resource, copyOf(object, namespace, `copy-${index}`));
        }),
      );
    },
  });
  yield ratio(
    `500 requests to 500 Jobs, to posting their ${BURST.all * (made?.length ?? 0)} objects`,
    remit.ms,
    direct.ms,
    'ms',
    { atMost: 2 },
  );
};

async function madeForOne(admin: KubeClient): Promise<Made> {
  const namespace = 'team-0';
  const [request] = await admin.list<StoredRequest>({ resource: requests, namespace });
  return Promise.all(
    (request?.status?.materialization?.generatedResources ?? []).map(async (ref) => {
      const object = await admin.get(resourceOf(ref), { namespace, name: ref.name });
      assert(object);
      return [resourceOf(ref), object];
    }),
  );
}

/** Without what the API server added, and without what would make it the reconciler's business. */
function copyOf(
  { status, metadata: { name, labels, annotations }, ...body }: KubeObject,
  namespace: string,
  as: string,
): object {
  const text = JSON.stringify(
    { ...body, metadata: { namespace, name, labels, annotations } },
    (key, value: unknown) => (/^selector$|controller-uid$|job-name$/.test(key) ? undefined : value),
  );
  const agent = labels?.[LABEL.name] ?? name;
  return JSON.parse(
    text.replaceAll(agent, as).replaceAll(`"${LABEL.dynamicAgent}"`, '"example.com/copy"'),
  ) as object;
}
