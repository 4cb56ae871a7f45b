import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { isRecord } from '../../src/api/fields.ts';
import { STAMPED } from '../../src/api/names.ts';
import { valueAt } from '../../src/api/parse.ts';
import { GROUP, type KubeObject, requests, VERSION } from '../../src/api/resources.ts';
import { type Answer, type Connection, openConnection, post, sendAll } from './connection.ts';
import { quantile } from './rounds.ts';
import type { Sample } from './samples.ts';
import { cpuMicroseconds } from './usage.ts';

/** A server with a mutating and a validating webhook. */
export interface Webhook {
  url: string;
  ca: string;
  pid: number;
  /** Comes after `/mutate` and `/validate`. */
  suffix?: string;
  /** It allows everything and stamps nothing. */
  idle?: boolean;
}

const fieldsOf = (value: unknown): object =>
  isRecord(value)
    ? Object.fromEntries(Object.keys(value).map((key) => [`f:${key}`, fieldsOf(value[key])]))
    : {};

/** With all that the API server sends, `managedFields` included. */
export function reviewOf(
  webhook: 'mutate' | 'validate',
  { suffix = '' }: Webhook,
  user: string,
  object: KubeObject,
): Buffer {
  const kind = { group: GROUP, version: VERSION, kind: object.kind };
  const resource = { group: GROUP, version: VERSION, resource: requests.plural };
  const { apiVersion, metadata, spec } = object;
  const time = new Date().toISOString();
  const managedFields = [
    {
      manager: 'kubectl-create',
      operation: 'Update',
      apiVersion,
      time,
      fieldsType: 'FieldsV1',
      fieldsV1: fieldsOf({ spec }),
    },
  ];
  const stored = webhook === 'validate' && { uid: randomUUID(), generation: 1, creationTimestamp: time };
  return post(`/${webhook}${suffix}`, {
    kind: 'AdmissionReview',
    apiVersion: 'admission.k8s.io/v1',
    request: {
      uid: randomUUID(),
      kind,
      resource,
      requestKind: kind,
      requestResource: resource,
      name: metadata.name,
      namespace: metadata.namespace,
      operation: 'CREATE',
      userInfo: { username: user, groups: ['developers', 'system:authenticated'] },
      object: { ...object, metadata: { ...metadata, ...stored, managedFields } },
      oldObject: null,
      dryRun: false,
      options: { kind: 'CreateOptions', apiVersion: 'meta.k8s.io/v1', fieldManager: 'kubectl-create' },
    },
  });
}

interface Response {
  allowed: boolean;
  patch?: string;
  status?: { code: number; message: string };
}

export function responseIn({ status, body }: Answer): Response {
  assert.equal(status, 200);
  return (JSON.parse(body.toString()) as { response: Response }).response;
}

function allowed(answer: Answer): Response {
  const response = responseIn(answer);
  assert(response.allowed, response.status?.message);
  return response;
}

export function assertStamped({ metadata: { annotations = {} } }: KubeObject, { admitted }: Sample): void {
  assert.deepEqual(JSON.parse(annotations[STAMPED.scope] ?? 'null'), admitted);
  assert.match(annotations[STAMPED.stamp] ?? '', /^[-\w]+\.[-\w]+\.[-\w]{86}$/);
}

/** The object as the mutating webhook's answer leaves it, which must be as the sample says. */
export function mutated(webhook: Webhook, sample: Sample, answer: Answer): KubeObject {
  const { patch } = allowed(answer);
  if (webhook.idle) return sample.object;
  const object = structuredClone(sample.object);
  const operations = JSON.parse(Buffer.from(patch ?? '', 'base64').toString()) as {
    path: string;
    value: unknown;
  }[];
  for (const { path, value } of operations) {
    const steps = path.split('/').map((step) => step.replaceAll('~1', '/'));
    Object.assign(valueAt(object, steps.slice(1, -1)) as object, { [steps.at(-1) ?? '']: value });
  }
  assertStamped(object, sample);
  return object;
}

const kept = new Map<string, Connection[]>();

/** They stay open from round to round, as the API server's do, and end with the server. */
async function connectionsTo({ url, ca, pid }: Webhook, count: number): Promise<Connection[]> {
  const open = kept.getOrInsert(`${pid} ${url}`, []);
  while (open.length < count) open.push(await openConnection(url, ca));
  return open.slice(0, count);
}

/** Takes each sample through both webhooks. Bodies are made, and answers checked, while none is in flight. */
export async function createAll(webhook: Webhook, samples: Sample[], connections: number) {
  const open = await connectionsTo(webhook, connections);
  const first = samples.map(({ user, object }) => reviewOf('mutate', webhook, user, object));
  const before = cpuMicroseconds(webhook.pid);
  const mutations = await sendAll(open, first);
  const second = samples.map((sample, index) =>
    reviewOf('validate', webhook, sample.user, mutated(webhook, sample, mutations[index] as Answer)),
  );
  const validations = await sendAll(open, second);
  const cpu = (cpuMicroseconds(webhook.pid) - before) / samples.length;
  validations.forEach(allowed);
  return {
    cpu,
    p99: quantile(
      [...mutations, ...validations].map(({ ms }) => ms),
      0.99,
    ),
  };
}
