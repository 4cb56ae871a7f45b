import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';

/** Work up to this, which is many times an ordinary review, is never held against anyone. */
const FREE_MS = 0.5;
/** The part of the server that one namespace's heavy reviews may take while others are being served. */
const SHARE = 0.02;
/** The debt that is let pass, so that applying a folder of policies is not slowed. */
const BURST_MS = 2000;
/** Half the API server's timeout. */
const MAX_WAIT_MS = 5000;
const QUIET_MS = 1000;

/**
 * One thread serves every tenant, and a step budget bounds one review but not a stream of them. So a namespace whose
 * reviews are heavy waits between them, for as long as another is being served. Costs are estimates from steps and bytes:
 * measured time would charge tenants for garbage collection and for a busy machine.
 */
export class FairShare {
  /** When each namespace will have paid for its work. */
  readonly #paidAt = new LRUCache<string, number>({ max: 10_000 });
  #latest = { namespace: '', at: -Infinity };
  #latestOther = -Infinity;

  charge(namespace: string, milliseconds: number): void {
    if (milliseconds <= FREE_MS) return;
    const now = performance.now();
    const paidAt = Math.max(now, this.#paidAt.get(namespace) ?? now) + milliseconds / SHARE;
    this.#paidAt.set(namespace, Math.min(paidAt, now + BURST_MS + MAX_WAIT_MS / 2));
  }

  /** Runs `work` in the namespace's turn. Undefined if that is too long in coming. */
  async inTurn<T>(namespace: string, work: () => T | Promise<T>): Promise<T | undefined> {
    const arrived = performance.now();
    if (namespace !== this.#latest.namespace) this.#latestOther = this.#latest.at;
    this.#latest = { namespace, at: arrived };

    for (let wait; (wait = this.#wait(namespace)) > 0;) {
      if (performance.now() + wait - arrived > MAX_WAIT_MS) return undefined;
      await sleep(wait);
    }
    return work();
  }

  #wait(namespace: string): number {
    const paidAt = this.#paidAt.get(namespace);
    if (paidAt === undefined) return 0;
    const now = performance.now();
    const othersAt = namespace === this.#latest.namespace ? this.#latestOther : this.#latest.at;
    return now - othersAt < QUIET_MS ? paidAt - BURST_MS - now : 0;
  }
}
