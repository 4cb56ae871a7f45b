import { LRUCache } from 'lru-cache';

/** Work up to this, which is many times an ordinary review, is never held against anyone. */
const FREE_MS = 1;
/**
 * The part of the server that one namespace may take beyond that. A heavy review delays every other that arrives
 * meanwhile, so this must stay well under 1% for the others' p99 to hold.
 */
const SHARE = 0.004;
/**
 * The work that a namespace may owe before its reviews wait. Validation has more, so that a create which has had its
 * turn gets through, and so does the repair of a costly policy.
 */
const CREDIT_MS = { mutate: 2000, validate: 2500 };
/** About half the API server's timeout. It varies, or the callers that were turned away together would return together. */
const WAIT_MS = { least: 4000, spread: 2000 };
/** A namespace has the server to itself when no other has been heard from for this long. */
const QUIET_MS = 30_000;

interface Clock {
  now: () => number;
  sleep: (milliseconds: number) => Promise<void>;
  random: () => number;
}

/**
 * One thread serves every tenant, and a step budget bounds one review but not a stream of them. So a namespace whose
 * reviews are heavy waits between them, unless it is alone.
 */
export class FairShare {
  readonly #clock: Clock;
  /** When each namespace will have paid for its work. */
  readonly #paidAt = new LRUCache<string, number>({ max: 10_000 });
  #latest = { namespace: '', at: -Infinity };
  #latestOther = -Infinity;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The empty namespace is the cluster admins', who are never charged. */
  charge(namespace: string, milliseconds: number): void {
    if (milliseconds <= FREE_MS || !namespace || this.#isAlone(namespace)) return;
    const from = Math.max(this.#clock.now(), this.#paidAt.get(namespace) ?? 0);
    this.#paidAt.set(namespace, from + (milliseconds - FREE_MS) / SHARE);
  }

  /**
   * Runs `work` in the namespace's turn. Undefined if that is too long in coming; but not at once, or a caller that
   * retries would keep the server busy with reading.
   */
  async inTurn<T>(
    namespace: string,
    webhook: keyof typeof CREDIT_MS,
    work: () => T | Promise<T>,
  ): Promise<T | undefined> {
    const { now, sleep, random } = this.#clock;
    const arrived = now();
    const deadline = arrived + WAIT_MS.least + WAIT_MS.spread * random();
    if (namespace !== this.#latest.namespace) this.#latestOther = this.#latest.at;
    this.#latest = { namespace, at: arrived };

    for (;;) {
      const wait = (this.#paidAt.get(namespace) ?? 0) - CREDIT_MS[webhook] / SHARE - now();
      if (wait <= 0) return work();
      const patience = deadline - now();
      if (patience <= 0) return undefined;
      await sleep(Math.min(wait, patience));
    }
  }

  #isAlone(namespace: string): boolean {
    const othersAt = namespace === this.#latest.namespace ? this.#latestOther : this.#latest.at;
    return this.#clock.now() - othersAt > QUIET_MS;
  }
}
