import { randomUUID } from 'node:crypto';
import { digest, sha256 } from '../api/digest.ts';
import type { RequestSpec, StoredRequest } from '../api/request.ts';
import { configMaps, type KubeObject, requests } from '../api/resources.ts';
import { isFinal } from '../api/status.ts';
import { messageOf } from '../api/text.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Logger } from '../runtime/logger.ts';
import type { Caller } from './authenticate.ts';
import { admissionOf, type Report } from './report.ts';
import { notFound, refusalIn, toolError } from './tool-error.ts';
import { type CancelInput, DEFAULT_WAIT_SECONDS, type SpawnInput, type StatusInput } from './tool-schemas.ts';
import type { Call, Wait } from './waits.ts';

const NAME_PREFIX = 'subagent-';

/** On a request with an idempotency key: the digest of what was asked for, since other webhooks may edit the spec. */
const ARGUMENTS_DIGEST = 'rossoctl.io/spawn-digest';

interface Needs {
  client: KubeClient;
  wait: Wait;
  log: Logger;
  /** How long a finished request is kept. */
  ttlSeconds: number;
}

/** By uid for a dynamic parent, so that a new agent under an old name inherits nothing. */
function isChildOf({ name, agent }: Caller, request: StoredRequest): boolean {
  const parent = admissionOf(request)?.lineage.ancestors.at(-1);
  return parent?.name === name && parent.request?.uid === agent?.request.uid;
}

/** A key belongs to the parent and its harness's session, but not to its pod: a retry may come from the next one. */
function nameFor({ name, agent, division }: Caller, key: string = randomUUID()): string {
  return NAME_PREFIX + sha256(JSON.stringify([name, agent?.request.uid, division, key])).slice(0, 16);
}

function specOf({ name, session }: Caller, input: SpawnInput, ttlSeconds: number): RequestSpec {
  const { idempotencyKey, waitSeconds, agent, cleanup, ...rest } = input;
  const image = typeof agent?.image === 'string' ? { containerImage: agent.image } : agent?.image;
  const ttlSecondsAfterFinished = Math.min(ttlSeconds, cleanup?.ttlSecondsAfterFinished ?? Infinity);
  return {
    ...rest,
    mode: 'subagent',
    parent: { agentRef: { name }, sessionRef: session },
    agent: agent && { ...agent, image },
    cleanup: { ...cleanup, ttlSecondsAfterFinished },
  };
}

/** A retry may wait in another way than the first call did. */
function digestOf({ waitSeconds, execution: { mode, ...execution } = {}, ...rest }: SpawnInput): string {
  return digest({ ...rest, execution });
}

/** The three tools. They write nothing but requests, and leave every decision to admission. */
export function subagentTools({ client, wait, log, ttlSeconds }: Needs) {
  const read = ({ namespace }: Caller, name: string) =>
    client.get<StoredRequest>(requests, { namespace, name });

  async function child(caller: Caller, name: string): Promise<StoredRequest> {
    const request = await read(caller, name);
    if (!request || !isChildOf(caller, request)) throw notFound(name);
    return request;
  }

  async function create(caller: Caller, name: string, input: SpawnInput, warnings: string[]) {
    const asked = input.idempotencyKey === undefined ? undefined : digestOf(input);
    async function earlier(): Promise<StoredRequest | undefined> {
      const request = asked === undefined ? undefined : await read(caller, name);
      if (!request) return undefined;
      if (isChildOf(caller, request) && request.metadata.annotations?.[ARGUMENTS_DIGEST] === asked)
        return request;
      throw toolError('InvalidRequest', 'idempotencyKey', 'was used with other arguments; choose a new key');
    }

    // Admission refuses before the API server notices a name in use, so a retry at the cap must look first.
    const first = await earlier();
    if (first) return first;
    // With generateName the request counts as one with a generated name, which a time to live may delete.
    const annotations = asked && { [ARGUMENTS_DIGEST]: asked };
    const metadata = { namespace: caller.namespace, name, generateName: NAME_PREFIX, annotations };
    try {
      const onWarning = (warning: string) => void warnings.push(warning);
      const spec = specOf(caller, input, ttlSeconds);
      return await client.create<StoredRequest>(requests, { metadata, spec }, { onWarning });
    } catch (error) {
      const twin = await earlier();
      if (twin) return twin;
      const refusal = refusalIn(error);
      if (refusal) throw refusal;
      log.warn({ namespace: caller.namespace, name, error: messageOf(error) }, 'could not create a request');
      const advice = `ask get_subagent_status about ${name} before you spawn again, or repeat the call if it has an idempotencyKey`;
      throw toolError('Unavailable', '', `Kubernetes did not confirm the request; ${advice}`, name);
    }
  }

  /** The gateway can read any ConfigMap, so it gives out only one that the child's request owns. */
  async function artifactOf(caller: Caller, name: string): Promise<string | undefined> {
    const { metadata, status } = await child(caller, name);
    if (status?.artifactRef?.kind !== 'ConfigMap') return undefined;
    const at = { namespace: metadata.namespace, name: status.artifactRef.name };
    const found = await client.get<KubeObject & { data?: Record<string, string> }>(configMaps, at);
    const isOwn = found?.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid);
    const text = isOwn ? found?.data?.[status.artifactRef.key] : undefined;
    if (text === undefined)
      throw toolError('NotFound', 'includeArtifact', 'the artifact is gone; ask without it');
    return text;
  }

  async function spawn(call: Call, input: SpawnInput): Promise<Report> {
    const { caller } = call;
    const name = nameFor(caller, input.idempotencyKey);
    const seconds = input.execution?.mode === 'background' ? 0 : (input.waitSeconds ?? DEFAULT_WAIT_SECONDS);
    const warnings: string[] = [];
    const at = { namespace: caller.namespace, name };
    return { ...(await wait(call, at, seconds, () => create(caller, name, input, warnings))), warnings };
  }

  async function status(
    call: Call,
    { requestName: name, waitSeconds = 0, includeArtifact }: StatusInput,
  ): Promise<Report> {
    const { caller } = call;
    const report = await wait(call, { namespace: caller.namespace, name }, waitSeconds, () =>
      child(caller, name),
    );
    return includeArtifact && report.artifactRef
      ? { ...report, artifact: await artifactOf(caller, name) }
      : report;
  }

  function cancel(call: Call, { requestName: name, reason, waitSeconds = 0 }: CancelInput): Promise<Report> {
    const at = { namespace: call.caller.namespace, name };
    return wait(call, at, waitSeconds, async () => {
      const request = await child(call.caller, name);
      if (isFinal(request.status?.phase) || request.spec.cancellation?.requested) return request;
      const patch = {
        metadata: { uid: request.metadata.uid },
        spec: { cancellation: { requested: true, reason } },
      };
      return client.patch<StoredRequest>(requests, at, patch);
    });
  }

  return { spawn, status, cancel };
}

export type SubagentTools = ReturnType<typeof subagentTools>;
