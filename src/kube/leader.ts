import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { type KubeObject, leases } from '../api/resources.ts';
import { isApiError, type KubeClient } from './client.ts';
import { pause } from './pause.ts';

export interface Election {
  /** Of the Lease. */
  namespace: string;
  name: string;
  /** Ends the candidacy. */
  signal: AbortSignal;
  onError: (error: unknown) => void;
  /** How long the others wait for a leader that has gone silent. 15 unless stated. */
  leaseSeconds?: number;
}

interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    leaseTransitions?: number;
  };
}

/**
 * Runs `lead` each time this process wins the Lease. Its signal aborts when leadership is lost or the candidacy ends,
 * and it must then stop its work and resolve. The Lease is released only after that, and then this resolves.
 * If `lead` rejects, so does this.
 */
export async function campaign(
  client: KubeClient,
  { namespace, name, signal, onError, leaseSeconds = 15 }: Election,
  lead: (leading: AbortSignal) => Promise<void>,
): Promise<void> {
  const identity = `${hostname()}_${randomUUID()}`;
  const retryMs = (leaseSeconds * 1000) / 8;
  /** A leader gives up this long after its last renewal, well before anyone else may take over. */
  const tenureMs = (leaseSeconds * 1000 * 2) / 3;
  const call = { timeoutMs: tenureMs / 2 };
  let seen = { version: '', at: 0 };

  /** Clocks differ between machines, so a Lease expires by how long it has been seen unchanged. */
  function isTaken({ metadata: { resourceVersion = '' }, spec }: Lease): boolean {
    if (resourceVersion !== seen.version) seen = { version: resourceVersion, at: performance.now() };
    if (!spec?.holderIdentity || spec.holderIdentity === identity) return false;
    return performance.now() - seen.at < (spec.leaseDurationSeconds ?? leaseSeconds) * 1000;
  }

  /** Takes or renews the Lease. Undefined if the outcome is unknown. */
  async function claim(): Promise<boolean | undefined> {
    try {
      const lease = await client.get<Lease>(leases, { namespace, name }, call);
      if (lease && isTaken(lease)) return false;
      const now = new Date().toISOString().replace('Z', '000Z');
      const spec = {
        ...(lease?.spec?.holderIdentity === identity
          ? lease.spec
          : { acquireTime: now, leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + 1 }),
        holderIdentity: identity,
        leaseDurationSeconds: leaseSeconds,
        renewTime: now,
      };
      if (lease) await client.replace(leases, { ...lease, spec }, call);
      else await client.create(leases, { metadata: { namespace, name }, spec }, call);
      return true;
    } catch (error) {
      if (!isApiError(error, 409)) onError(error);
      return undefined;
    }
  }

  async function release(): Promise<void> {
    const lease = await client.get<Lease>(leases, { namespace, name }, call);
    if (lease?.spec?.holderIdentity !== identity) return;
    await client.replace(leases, { ...lease, spec: { ...lease.spec, holderIdentity: '' } }, call);
  }

  async function renew(claimedAt: number, lose: () => void, done: AbortSignal): Promise<void> {
    const loseAfter = (time: number) => setTimeout(lose, time + tenureMs - performance.now());
    let deadline = loseAfter(claimedAt);
    await pause(retryMs, done);
    while (!done.aborted) {
      const startedAt = performance.now();
      const held = await claim();
      if (held === false) lose();
      if (held) {
        clearTimeout(deadline);
        deadline = loseAfter(startedAt);
      }
      await pause(retryMs, done);
    }
    clearTimeout(deadline);
  }

  async function serveTerm(claimedAt: number): Promise<void> {
    const leading = new AbortController();
    const done = new AbortController();
    // Every call that the leader has in flight listens to it.
    setMaxListeners(0, leading.signal);
    const lose = () => leading.abort();
    signal.addEventListener('abort', lose);
    const renewing = renew(claimedAt, lose, done.signal);
    try {
      if (!signal.aborted) await lead(leading.signal);
      // `lead` may only start things that run on the signal, and return early.
      while (!leading.signal.aborted && !signal.aborted) await pause(60_000, leading.signal);
    } finally {
      lose();
      done.abort();
      signal.removeEventListener('abort', lose);
      await renewing;
      await release().catch(onError);
    }
  }

  while (!signal.aborted) {
    const startedAt = performance.now();
    if (await claim()) await serveTerm(startedAt);
    await pause(retryMs, signal);
  }
}
