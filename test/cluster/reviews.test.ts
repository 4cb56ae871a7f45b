import { readFileSync } from 'node:fs';
import { Agent, request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { decodeJwt } from 'jose';
import { afterAll, describe, expect, test, type ExpectStatic } from 'vitest';
import { ANNOTATION, FINALIZER } from '../../src/api/names.ts';
import { valueAt, type Path } from '../../src/api/parse.ts';
import { requests } from '../../src/api/resources.ts';
import { annotationsDigest } from '../../src/signing/stamp.ts';
import { startCluster } from '../support/cluster.ts';
import { teamIn } from '../support/requests.ts';
import { EVERYTHING, platformPolicy, specOf, taskOf } from '../support/world.ts';

const cluster = await startCluster({ servers: ['webhook', 'reconciler'] });
afterAll(cluster.stop);

await cluster.apply(
  platformPolicy({
    allow: [EVERYTHING],
    deny: [{ name: 'no-admin', capabilities: ['admin'] }],
    approvals: [{ name: 'writes', capabilities: ['write'], count: 2, approverGroups: ['security'] }],
  }),
);

interface Answer {
  status?: number;
  response?: { allowed: boolean; patch?: string; status?: { code: number; message: string } };
}

const agent = new Agent({ ca: readFileSync(cluster.pki.caFile), keepAlive: true });
afterAll(() => agent.destroy());

function post(path: string, body: string): Promise<Answer> {
  return new Promise((resolve, reject) => {
    httpsRequest(
      cluster.webhook.url + path,
      { method: 'POST', agent, headers: { 'content-type': 'application/json' } },
      (response) => {
        text(response).then(
          (answer) => resolve({ ...(JSON.parse(answer) as Answer), status: response.statusCode }),
          reject,
        );
      },
    )
      .on('error', reject)
      .end(body);
  });
}

const reviewOf = (object: { metadata: { namespace?: string } }, username = 'alice') => ({
  request: {
    uid: 'u',
    kind: { kind: requests.kind },
    operation: 'CREATE',
    namespace: object.metadata.namespace,
    dryRun: true,
    userInfo: { username, groups: ['system:authenticated'] },
    object,
  },
});

describe('the review endpoints', async () => {
  const team = await teamIn(cluster);
  const file = team.file(taskOf({ delegation: { requestedCapabilities: ['read', 'admin'] } }));
  const stamped = async () => {
    const { metadata, spec } = await team.create(file, 'alice', true);
    return team.file(spec, { name: 'agent', annotations: metadata.annotations, finalizers: [FINALIZER] });
  };
  const validate = async (review: object) => (await post('/validate', JSON.stringify(review))).response;

  test('run again on its own output, the mutating webhook changes nothing', async () => {
    const { response } = await post('/mutate', JSON.stringify(reviewOf(await stamped())));
    expect([response?.allowed, response?.patch]).toEqual([true, undefined]);
  });

  test('the validating webhook refuses a stamp that claims another caller or more scope, however consistent it is', async () => {
    const object = await stamped();
    expect(await validate(reviewOf(object))).toMatchObject({ allowed: true });
    expect(await validate(reviewOf(object, 'bob'))).toMatchObject({ allowed: false });

    const forge = (key: string, edit: (value: string) => string) => {
      const annotations = { ...object.metadata.annotations };
      annotations[key] = edit(annotations[key] ?? '');
      const stamp = annotations[ANNOTATION.stamp] ?? '';
      const claims = { ...decodeJwt(stamp), annotations: annotationsDigest(annotations) };
      annotations[ANNOTATION.stamp] = stamp.replace(
        /\..*\./,
        `.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.`,
      );
      return validate(
        reviewOf({ ...object, metadata: { ...object.metadata, annotations } } as typeof object),
      );
    };
    expect(
      (await forge(ANNOTATION.scope, (scope) => scope.replace('"read"', '"admin","read"')))?.status?.message,
    ).toContain('InvalidStamp');
    expect((await forge(ANNOTATION.requester, () => 'user:bob'))?.status?.message).toContain('InvalidStamp');
  });

  test('refuse what is no review, or too large, and go on serving', async () => {
    const bodies = [
      '',
      '{',
      'null',
      '[]',
      '{}',
      '{"request":{"uid":"u"}}',
      `${'['.repeat(100_000)}${']'.repeat(100_000)}`,
    ];
    for (const path of ['/mutate', '/validate']) {
      for (const body of bodies) {
        const { status, response } = await post(path, body);
        expect(response?.status?.code ?? status).toBe(400);
      }
      // The server may close the connection while the body is still being sent.
      const huge = await post(path, JSON.stringify({ padding: 'x'.repeat(9 * 2 ** 20) })).catch(() => ({
        status: 413,
      }));
      expect(huge.status).toBe(413);
    }
    expect(await validate(reviewOf(await stamped()))).toMatchObject({ allowed: true });
  });

  test('never crash on a damaged review, and never pass a damaged spec', async () => {
    const pathsIn = (value: unknown, path: Path): Path[] => [
      path,
      ...Object.entries(typeof value === 'object' ? (value ?? {}) : {}).flatMap(([key, each]) =>
        pathsIn(each, [...path, key]),
      ),
    ];
    const original = reviewOf(await stamped());
    const damage = fc.tuple(
      fc.constantFrom(...pathsIn(original.request, ['request'])),
      fc.jsonValue({ maxDepth: 2 }),
      fc.constantFrom('/mutate', '/validate'),
    );
    await fc.assert(
      fc.property(damage, async ([path, value, endpoint]) => {
        const review = structuredClone(original);
        Reflect.set(valueAt(review, path.slice(0, -1)) as object, path.at(-1) ?? '', value);
        const { status, response } = await post(endpoint, JSON.stringify(review));
        expect(response?.status?.code ?? status).toBeLessThan(500);
        if (endpoint === '/validate' && path.includes('spec')) expect(response?.allowed).toBe(false);
      }),
      { seed: 2027, numRuns: 300 },
    );
  });

  test('turn away a namespace that floods them with large reviews, and no other', async () => {
    const mutate = async (body: string) => (await post('/mutate', body)).response;
    const ordinary = JSON.stringify(reviewOf(file));
    const noisy = await teamIn(cluster);
    const large = JSON.stringify({ ...reviewOf(noisy.file()), padding: 'x'.repeat(4 * 2 ** 20) });
    expect(await mutate(ordinary)).toMatchObject({ allowed: true });

    let refusal: object | undefined;
    while (!refusal) {
      const answers = await Promise.all(Array.from({ length: 16 }, () => mutate(large)));
      refusal = answers.find((answer) => !answer?.allowed)?.status;
    }
    expect(refusal).toEqual({ code: 429, message: expect.stringContaining('too many costly reviews') });
    expect(await mutate(ordinary)).toMatchObject({ allowed: true });
  });
});

describe.concurrent('a verdict', () => {
  async function waiting(expect: ExpectStatic) {
    const team = await teamIn(cluster);
    await cluster.grantApproval(team.namespace, 'alice', 'bob', 'carol');
    const submit = async (name: string) => {
      await team.create(team.file(specOf({ delegation: { requestedCapabilities: ['write'] } }), { name }));
      await expect.poll(async () => (await team.get(name))?.status?.phase).toBe('Admitted');
    };
    await submit('agent');
    const annotate = (
      annotation: string,
      as: string,
      { groups = ['security'], name = 'agent', more = '--overwrite' } = {},
    ) => team.kubectl(['annotate', 'dar', name, annotation, more], undefined, as, groups);
    const records = async (name?: string) =>
      (await team.get(name))?.metadata.annotations?.[ANNOTATION.approvals];
    return { ...team, submit, annotate, records };
  }
  const APPROVE = `${ANNOTATION.verdict}=approve`;

  test('from distinct people in the named group, by plain kubectl, starts the agent', async ({ expect }) => {
    const { annotate, get, records } = await waiting(expect);
    expect(await annotate(APPROVE, 'bob')).toMatchObject({ status: 0 });
    expect((await annotate(APPROVE, 'bob')).stderr).toContain('you have approved already');
    expect((await get())?.status?.generatedAgent?.workloadRef).toBeUndefined();
    expect(await annotate(APPROVE, 'carol')).toMatchObject({ status: 0 });

    await expect.poll(async () => (await get())?.status?.materialization?.phase).toBe('Materialized');
    expect((await records())?.split(' ').map((record) => decodeJwt(record).approver)).toEqual([
      'bob',
      'carol',
    ]);
  });

  test('is refused from the requester, a ServiceAccount, and anyone without the verb or the group', async ({
    expect,
  }) => {
    const { annotate, namespace, records } = await waiting(expect);
    expect((await annotate(APPROVE, 'alice')).stderr).toContain('you cannot answer for your own request');
    expect((await annotate(APPROVE, `system:serviceaccount:${namespace}:robot`)).stderr).toContain(
      'only a person',
    );
    expect((await annotate(APPROVE, 'dave')).stderr).toContain('dave lacks the verb approve');
    expect((await annotate(APPROVE, 'bob', { groups: ['sales'] })).stderr).toContain(
      'must be in one of the groups security',
    );
    expect((await annotate(`${ANNOTATION.verdict}=yes`, 'bob')).stderr).toContain(
      'must be approve or reject',
    );
    expect(await annotate(APPROVE, 'bob', { more: '--dry-run=server' })).toMatchObject({ status: 0 });
    expect(await records()).toBeUndefined();
  });

  test('copied to another request is not stored, even by its approver', async ({ expect }) => {
    const { annotate, submit, records } = await waiting(expect);
    await submit('other');
    await annotate(APPROVE, 'bob');
    const copy = `${ANNOTATION.approvals}=${(await records()) ?? ''}`;
    expect(copy).toMatch(/=eyJ/);
    await annotate(copy, 'bob', { name: 'other' });
    expect(await records('other')).toBeUndefined();
  });
});
