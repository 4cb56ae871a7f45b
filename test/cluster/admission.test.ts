import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { decodeJwt, decodeProtectedHeader } from 'jose';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { describeDrop, describeRefusal, type Dropped, type Refusal } from '../../src/api/decision.ts';
import { ANNOTATION, FINALIZER, LINEAGE_LABEL } from '../../src/api/names.ts';
import type { StoredRequest } from '../../src/api/request.ts';
import { GROUP, type KubeObject, namespacePolicies, namespaces, requests } from '../../src/api/resources.ts';
import { applyExamples } from '../../src/dev/examples.ts';
import { mutatingWebhooks } from '../../src/install/resources.ts';
import { startCluster } from '../support/cluster.ts';
import { remit } from '../support/remit.ts';
import { teamIn } from '../support/requests.ts';
import { EVERYTHING, IMAGE, namespacePolicy, platformPolicy, specOf, taskOf } from '../support/world.ts';

// Without a reconciler, so that what is stored is the webhooks' work alone.
const cluster = await startCluster({
  servers: ['webhook'],
  seed: ({ kubectl }) => applyExamples(kubectl, 'policies'),
});
afterAll(cluster.stop);

const { admin } = cluster;
const wanting = (...requestedCapabilities: string[]) => specOf({ delegation: { requestedCapabilities } });
const protectedOf = (request?: StoredRequest) => ({
  annotations: Object.values(ANNOTATION).map((key) => request?.metadata.annotations?.[key]),
  labels: Object.values(LINEAGE_LABEL).map((key) => request?.metadata.labels?.[key]),
  finalizers: request?.metadata.finalizers,
  spec: request?.spec,
});

describe.concurrent('on create', () => {
  test.for(readdirSync('examples/requests'))(
    'kubectl and remit check agree about %s',
    async (name, { expect }) => {
      const file = `examples/requests/${name}`;
      const offline = await remit(['check', '-p', 'policies', '-f', file, '--as', 'alice', '-o', 'json']);
      const [entry] = JSON.parse(offline.stdout) as [
        { admitted: unknown; dropped: Dropped[]; refusals: Refusal[]; warnings: string[] },
      ];
      const live = await cluster.kubectl(['apply', '-f', file, '--dry-run=server', '-o', 'json'], {
        as: 'alice',
      });

      expect(live.status).toBe(offline.status);
      for (const refusal of entry.refusals) expect(live.stderr).toContain(describeRefusal(refusal));
      if (live.status !== 0) return;
      const { annotations = {} } = (JSON.parse(live.stdout) as StoredRequest).metadata;
      expect(JSON.parse(annotations[ANNOTATION.scope] ?? '')).toEqual(entry.admitted);
      expect(JSON.parse(annotations[ANNOTATION.dropped] ?? '[]')).toEqual(entry.dropped);
      const warnings = [...entry.dropped.map((each) => `dropped ${describeDrop(each)}`), ...entry.warnings];
      expect(live.stderr).toBe(warnings.map((warning) => `Warning: ${warning}\n`).join(''));
    },
  );

  test('the caller is stamped over any claim, and no other field of the spec changes', async () => {
    const team = await teamIn(cluster);
    const spec = {
      ...wanting('web.search', 'web.admin'),
      requester: { type: 'workflow', subject: 'root' },
    } as const;
    const { stderr } = await team.kubectl(['create', '-f', '-'], team.file(spec));
    const stored = await team.get();
    const stamp = stored?.metadata.annotations?.[ANNOTATION.stamp] ?? '';

    expect(stderr).toContain('Warning: spec.requester was replaced: the caller is the user alice');
    expect(stored?.spec).toEqual({ ...spec, requester: { type: 'user', subject: 'alice' } });
    expect(stored?.metadata).toMatchObject({
      finalizers: [FINALIZER],
      annotations: { [ANNOTATION.requester]: 'user:alice' },
    });
    expect(decodeProtectedHeader(stamp)).toMatchObject({
      alg: 'ES256',
      kid: cluster.keys.stamp.keys[0]?.kid,
    });
    expect(decodeJwt(stamp)).toMatchObject({
      caller: 'alice',
      namespace: team.namespace,
      name: 'agent',
      dryRun: false,
    });
  });

  test('rules about names hold for a generated name', async ({ expect }) => {
    const team = await teamIn(cluster);
    const require = [{ name: 'named', expression: "object.metadata.name.matches('^ok-.+')" }];
    await cluster.apply(namespacePolicy({ require }, 'names', team.namespace));
    await expect
      .poll(() => team.create(team.file(specOf(), { generateName: 'bad-' }), 'alice', true).catch(String))
      .toContain('RequirementFailed');
    expect((await team.create(team.file(specOf(), { generateName: 'ok-' }))).metadata.name).toMatch(
      /^ok-\w{6}$/,
    );
  });

  test("a namespace's labels and policy hold for a request that follows at once", async () => {
    for (const name of ['quick-a', 'quick-b', 'quick-c']) {
      await admin.create(namespaces, { metadata: { name, labels: { locked: 'yes' } } });
      const deny = [
        { name: 'locked', capabilities: ['web.*'], when: "'locked' in namespaceObject.metadata.labels" },
      ];
      await admin.create(namespacePolicies, namespacePolicy({ allow: [EVERYTHING], deny }, 'team', name));
      const { metadata } = await admin.create(requests, {
        metadata: { name, namespace: name },
        spec: wanting('web.search'),
      });
      expect(metadata.annotations?.[ANNOTATION.dropped]).toContain('"rule":"locked"');
    }
  });

  test('a stamp from a restore or a copy is refused, with the way to resubmit', async ({ expect }) => {
    const team = await teamIn(cluster);
    const { metadata, spec } = await team.create(team.file(), 'alice', true);
    const copy = (name: string) => team.file(spec, { name, annotations: metadata.annotations });
    const advice = /InvalidStamp: .*restore or a copy; .*remove the annotation rossoctl.io\/admission-stamp/;
    await expect(team.create(copy('agent'), 'bob')).rejects.toThrow(advice);
    await expect(team.create(copy('other'))).rejects.toThrow(advice);
    await expect(team.create({ ...copy('agent'), status: { admitted: {} } })).rejects.toThrow(advice);
    await expect
      .poll(() => team.create(copy('agent'), 'alice', true).catch(String), { interval: 1000 })
      .toMatch(/from an earlier create/);
  });

  test("annotations and labels that are Remit's own are replaced or removed", async () => {
    const team = await teamIn(cluster);
    const annotations = Object.fromEntries(
      Object.values(ANNOTATION)
        .filter((key) => key !== ANNOTATION.stamp)
        .map((key) => [key, 'claimed']),
    );
    const labels = { [LINEAGE_LABEL.project]: 'claimed', own: 'kept' };
    const { metadata } = await team.create(
      team.file(specOf(), { name: 'agent', annotations: { ...annotations, own: 'kept' }, labels }),
    );
    expect(JSON.stringify([metadata.annotations, metadata.labels])).not.toContain('claimed');
    expect(metadata).toMatchObject({ annotations: { own: 'kept' }, labels: { own: 'kept' } });
  });

  test('wrong types, unknown fields and a missing spec are refused whatever the client validates', async () => {
    const team = await teamIn(cluster);
    const specs = [
      undefined,
      'text',
      [],
      { agent: 7 },
      { ...specOf(), delegation: { requestedCapabilities: 'a' } },
      { ...specOf(), __proto__x: 1 },
    ];
    for (const spec of specs)
      await expect(team.create({ ...team.file(), spec })).rejects.toThrow(/InvalidRequest: spec/);
    expect(await team.get()).toBeUndefined();
  });

  test('a request at the size limits is stored, with its warnings and drops bounded', async () => {
    const team = await teamIn(cluster);
    const many = (count: number, make: (n: number) => string) =>
      Array.from({ length: count }, (_, n) => make(n));
    const delegation = {
      requestedCapabilities: many(256, (n) => `${n % 2 ? 'web' : 'no'}.${'c'.repeat(120)}${n}`),
      requestedEgress: many(256, (n) => `${'h'.repeat(60)}.${'h'.repeat(60)}.n${n}.wikipedia.org`),
    };
    const inline = JSON.parse('{"__proto__": {"a": 1}, "constructor": null}') as Record<string, unknown>;
    const { status, stderr } = await team.kubectl(
      ['create', '-f', '-'],
      team.file(taskOf({ delegation, task: { prompt: '<é>'.repeat(30_000), context: { inline } } })),
    );
    expect(status).toBe(0);
    expect(stderr).toMatch(/Warning: and \d+ more warnings; remit check lists them all\n$/);
    expect((await team.get())?.metadata.annotations?.[ANNOTATION.dropped]?.length).toBeLessThan(17_000);
  });

  test('the decision is one log line, without the text that users typed', async ({ expect }) => {
    const team = await teamIn(cluster);
    const agent = { envVars: [{ name: 'A', value: 'hunter2' }], modelRef: 'default-coding-model' };
    await team.kubectl(
      ['apply', '-f', '-'],
      team.file(taskOf({ agent, task: { prompt: 'hunter2', context: { inline: { a: 'hunter2' } } } })),
    );
    const lines = () =>
      cluster.webhook
        .log()
        .split('\n')
        .filter((line) => line.includes(team.namespace));
    await expect.poll(lines).toHaveLength(1);
    expect(JSON.parse(lines().join())).toMatchObject({
      event: 'admission',
      caller: 'alice',
      allowed: true,
      secrets: ['llm'],
    });
    expect(cluster.webhook.log()).not.toContain('hunter2');
  });
});

describe.concurrent('on update', () => {
  test.for([['apply'], ['apply', '--server-side'], ['replace']])(
    'the original file can be sent again by kubectl %s %s',
    async (verb, { expect }) => {
      const team = await teamIn(cluster);
      const file = team.file({
        ...wanting('web.search'),
        requester: { subject: 'a claim' },
        cancellation: { requested: false },
      });
      await team.kubectl(verb[0] === 'replace' ? ['create', '-f', '-'] : [...verb, '-f', '-'], file);
      await team.kubectl([
        'patch',
        'dar',
        'agent',
        '--type=merge',
        '-p',
        '{"spec":{"cancellation":{"requested":true}}}',
      ]);
      const before = await team.get();
      await admin.delete(namespacePolicies, { namespace: team.namespace, name: 'team' });

      const force = verb.length > 1 ? ['--force-conflicts'] : [];
      expect(await team.kubectl([...verb, ...force, '-f', '-'], file, 'bob')).toMatchObject({ status: 0 });
      expect(protectedOf(await team.get())).toEqual(protectedOf(before));
      expect(before?.spec.cancellation).toEqual({ requested: true });
    },
  );

  test('a null in inline context, which only some ways of sending strip, is no change', async () => {
    const team = await teamIn(cluster);
    const file = team.file(specOf({ task: { prompt: 'Go.', context: { inline: { a: null, b: 1 } } } }));
    for (const verb of ['create', 'apply', 'replace'])
      expect(await team.kubectl([verb, '-f', '-'], file), verb).toMatchObject({ status: 0 });
    expect((await team.get())?.spec.task).toEqual(file.spec.task);
  });

  test('nobody changes the stamp, the requester, the spec or the status', async () => {
    const team = await teamIn(cluster);
    const before = await team.create();
    const at = { namespace: team.namespace, name: 'agent' };
    const annotations = Object.fromEntries(
      Object.values(ANNOTATION)
        .filter((key) => key !== ANNOTATION.verdict)
        .map((key) => [key, 'forged']),
    );
    const metadata = { annotations, labels: { [LINEAGE_LABEL.parentAgent]: 'forged' }, finalizers: null };
    await admin.patch(requests, at, {
      metadata,
      spec: { requester: { subject: 'bob' }, parent: { sessionRef: 'forged' } },
    });
    await expect(admin.patch(requests, at, { spec: wanting('web.search') })).rejects.toThrow(
      'ImmutableField: spec.delegation',
    );
    await expect(
      admin.patch(requests, at, { metadata, status: { phase: 'Running' } }, { subresource: 'status' }),
    ).rejects.toThrow('ImmutableField: status');
    expect(protectedOf(await team.get())).toEqual(protectedOf(before));
  });

  test('a misspelt cancellation is an error, not a silence', async () => {
    const team = await teamIn(cluster);
    await team.create();
    const { stderr } = await team.kubectl(
      ['apply', '-f', '-'],
      team.file({ ...specOf(), cancellation: { requsted: true } as object }),
    );
    expect(stderr).toContain('unknown field "spec.cancellation.requsted"');
  });
});

test('a policy that does not compile, or has an unknown field, is refused whatever the client validates', async () => {
  const write = (spec: object) =>
    cluster.kubectl(['create', '--validate=false', '-f', '-'], { input: platformPolicy(spec) });
  expect((await write({ match: "requester.nmae == 'a'" })).stderr).toMatch(
    /PolicyError: spec.match: .*line 1, column \d+/,
  );
  expect((await write({ allow: [{ name: 'a', wehn: 'false', images: ['*'] }] })).stderr).toContain(
    'did you mean "when"',
  );
});

test('every field is described, so kubectl explain is documentation', async () => {
  const { stdout } = await cluster.kubectl(['get', 'crd', '-o', 'json']);
  const undescribed: string[] = [];
  let fields = 0;
  JSON.parse(stdout, (key, value: Record<string, { description?: string }>) => {
    if (key !== 'properties') return value;
    fields += Object.keys(value).length;
    undescribed.push(...Object.keys(value).filter((name) => !value[name]?.description));
    return value;
  });
  expect({ undescribed, many: fields > 300 }).toEqual({ undescribed: [], many: true });
  expect((await cluster.kubectl(['explain', 'dar.spec.delegation.strict'])).stdout).toContain(
    'Refuse the request if anything',
  );
});

describe('beside another mutating webhook', () => {
  /** It runs after Remit's, and changes the image of requests in the namespace. */
  async function installRival(
    team: Awaited<ReturnType<typeof teamIn>>,
    nextImage: () => string,
    reinvocationPolicy = 'Never',
  ) {
    const { cert, key } = cluster.files.webhookTls;
    let called = false;
    const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (request, response) => {
      void json(request).then((body) => {
        called = true;
        const { uid } = (body as { request: { uid: string } }).request;
        const patch = btoa(
          JSON.stringify([{ op: 'add', path: '/spec/agent/image/containerImage', value: nextImage() }]),
        );
        response.setHeader('content-type', 'application/json');
        response.end(
          JSON.stringify({
            apiVersion: 'admission.k8s.io/v1',
            kind: 'AdmissionReview',
            response: { uid, allowed: true, patchType: 'JSONPatch', patch },
          }),
        );
      });
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => server.close().closeAllConnections());

    const own = await admin.get<KubeObject & { webhooks: [{ clientConfig: object }] }>(mutatingWebhooks, {
      name: 'remit',
    });
    const [model] = own?.webhooks ?? [];
    const webhook = {
      ...model,
      name: `rival.${GROUP}`,
      reinvocationPolicy,
      clientConfig: {
        ...model?.clientConfig,
        url: `https://127.0.0.1:${(server.address() as AddressInfo).port}/`,
      },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': team.namespace } },
    };
    await admin.create(mutatingWebhooks, { metadata: { name: `z-${team.namespace}` }, webhooks: [webhook] });
    await expect
      .poll(() =>
        team
          .create(team.file(), 'alice', true)
          .catch(String)
          .then(() => called),
      )
      .toBe(true);
  }

  test('Remit decides again after its edit', async () => {
    const team = await teamIn(cluster);
    let image = 'evil.example/agent:1';
    await installRival(team, () => image);
    await expect(team.create()).rejects.toThrow('ImageNotAllowed');
    image = `${IMAGE}.1`;
    expect((await team.create()).spec.agent?.image?.containerImage).toBe(image);
  });

  test('an edit after the last decision is refused', async () => {
    const team = await teamIn(cluster);
    let edits = 0;
    await installRival(team, () => `${IMAGE}.${edits++}`, 'IfNeeded');
    await expect(team.create()).rejects.toThrow('InvalidStamp: spec: it was changed after it was stamped');
  });
});

test('with the webhook down, creates are refused, and cancelling and deleting still work', async () => {
  const team = await teamIn(cluster);
  await team.create();
  await cluster.webhook.kill();
  onTestFinished(() => cluster.webhook.start());

  await expect(team.create(team.file(specOf(), { name: 'second' }))).rejects.toThrow(
    'failed calling webhook',
  );
  const patch = (change: object) =>
    cluster.as('alice').patch(requests, { namespace: team.namespace, name: 'agent' }, change);
  await patch({ spec: { cancellation: { requested: true, reason: 'Enough.' } } });
  await expect(patch({ spec: { cancellation: null } })).rejects.toThrow('failed calling webhook');
  await admin.delete(namespacePolicies, { namespace: team.namespace, name: 'team' });
  await admin.delete(requests, { namespace: team.namespace, name: 'agent' });
  await patch({ metadata: { finalizers: null } });
  expect(await team.get()).toBeUndefined();
});

test('without the mutating configuration, nothing is admitted and the refusal says why', async () => {
  const team = await teamIn(cluster);
  const stored = await team.create();
  const rehearsed = await team.create(team.file(specOf(), { name: 'second' }), 'alice', true);
  await admin.delete(mutatingWebhooks, { name: 'remit' });

  const unstamped = () => team.create(team.file(specOf(), { name: 'second' }), 'alice', true).catch(String);
  await expect
    .poll(unstamped)
    .toContain('the likely cause is that the MutatingWebhookConfiguration "remit" is missing');
  const { annotations, finalizers } = rehearsed.metadata;
  await expect(
    team.create(team.file(rehearsed.spec, { name: 'second', annotations, finalizers })),
  ).rejects.toThrow('InvalidStamp');
  const forgery = { metadata: { annotations: { [ANNOTATION.requester]: 'user:bob' } } };
  await expect(admin.patch(requests, stored.metadata, forgery)).rejects.toThrow(
    'ImmutableField: metadata.annotations[rossoctl.io/requester-ref]',
  );
});
