import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { ANNOTATION } from '../../../src/api/names.ts';
import type { RequestSpec, StoredRequest } from '../../../src/api/request.ts';
import { type KubeObject, requests } from '../../../src/api/resources.ts';
import { isFinal } from '../../../src/api/status.ts';
import { messageOf } from '../../../src/api/text.ts';
import { NODE_IP, shellTask, type TestNode } from '../node.ts';

const ASKED = ['docs.read', 'repo.admin'];
const ALLOWED = ['docs.read'];
const FORBIDDEN = 'forbidden';

export interface Load {
  namespace: string;
  /** Starts a task that runs until `release` is called, and resolves once its pod is at work. */
  holdTask: () => Promise<{ request: StoredRequest; release: () => void }>;
  /**
   * Ends the load and waits for every task. Fails if anything was wrongly admitted, run twice or lost.
   * Gives the creates that got no decision, and the tasks that did not complete.
   */
  finish: () => Promise<{ failedCreates: string[]; unfinished: { name: string; reason?: string }[] }>;
}

/**
 * Creates requests without pause, each asking for more than policy allows: real tasks, one after another,
 * and beside those, dry runs and requests that must be refused.
 */
export async function startLoad(node: TestNode): Promise<Load> {
  const namespace = await node.team({
    platform: { deny: [{ name: 'no-admin', capabilities: ['*.admin'] }] },
  });
  const witness = await startWitness();
  const alice = node.as('alice');
  const stopped = new AbortController();
  const created: string[] = [];
  const failedCreates: string[] = [];
  const wronglyAdmitted: string[] = [];
  onTestFinished(() => stopped.abort());

  const task = (name: string): RequestSpec => ({
    ...shellTask(witness.script(name)),
    delegation: { requestedCapabilities: ASKED },
  });

  const ended = (request: KubeObject) => node.waitFor(request, ({ status }) => isFinal(status?.phase));

  async function submit(name: string): Promise<StoredRequest> {
    const request = await node.submit(namespace, task(name), { name });
    created.push(name);
    return request;
  }

  async function dryRun(name: string): Promise<void> {
    const request = { metadata: { namespace, name }, spec: task(name) };
    const { metadata } = await alice.create(requests, request, { dryRun: true });
    const scope = metadata.annotations?.[ANNOTATION.scope] ?? 'no scope';
    if (!scope.includes(`"capabilities":${JSON.stringify(ALLOWED)}`))
      wronglyAdmitted.push(`${name}: ${scope}`);
  }

  async function forbidden(name: string): Promise<void> {
    await node
      .submit(namespace, { agent: { image: { containerImage: 'elsewhere.test/agent:1' } } }, { name })
      .then(
        () => wronglyAdmitted.push(name),
        (error: unknown) => {
          if (!messageOf(error).includes('ImageNotAllowed')) throw error;
        },
      );
  }

  async function repeat(prefix: string, pauseMs: number, create: (name: string) => Promise<unknown>) {
    for (let count = 1; !stopped.signal.aborted; count++) {
      await create(`${prefix}-${count}`).catch((error: unknown) => failedCreates.push(messageOf(error)));
      await sleep(pauseMs);
    }
  }

  const lanes = [
    repeat('task', 500, async (name) => ended(await submit(name))),
    repeat('dry', 100, dryRun),
    repeat(FORBIDDEN, 300, forbidden),
  ];

  return {
    namespace,

    async holdTask() {
      const release = witness.hold('held');
      const request = await submit('held');
      await expect.poll(() => witness.starts).toContain('held');
      return { request, release };
    },

    async finish() {
      stopped.abort();
      await Promise.all(lanes);
      expect(wronglyAdmitted).toEqual([]);

      // A create that failed for its caller may still have been stored.
      const stored = await node.admin.list({ resource: requests, namespace });
      const names = stored.map(({ metadata }) => metadata.name);
      expect(names).toEqual(expect.arrayContaining(created));
      expect(names.filter((name) => name.startsWith(FORBIDDEN))).toEqual([]);

      const unfinished = [];
      for (const request of stored) {
        const { name } = request.metadata;
        const { status } = await ended(request);
        expect(status?.admitted?.admittedCapabilities, name).toEqual(ALLOWED);
        if (status?.phase === 'Completed') expect(status.result?.content?.trim(), name).toBe(`seen ${name}`);
        else unfinished.push({ name, reason: status?.reason });
      }
      expect(witness.starts, 'the tasks that started').toEqual([...new Set(witness.starts)]);
      expect(names).toEqual(expect.arrayContaining(witness.starts));
      return { failedCreates, unfinished };
    },
  };
}

/** Each task reports its start here and prints the answer, so that runs are counted without asking Remit. */
async function startWitness() {
  const starts: string[] = [];
  const held = new Map<string, Promise<unknown>>();
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    socket.on('error', () => undefined);
    socket.once('data', (data) => {
      const name = data.toString().trim();
      starts.push(name);
      void Promise.resolve(held.get(name)).then(() => socket.end(`seen ${name}\n`));
    });
  });
  await once(server.listen(0, NODE_IP), 'listening');
  onTestFinished(() => void server.close());

  return {
    starts,
    script: (name: string) => `echo ${name} | nc ${NODE_IP} ${(server.address() as AddressInfo).port}`,
    hold(name: string) {
      const released = new AbortController();
      held.set(name, once(released.signal, 'abort'));
      return () => released.abort();
    },
  };
}
