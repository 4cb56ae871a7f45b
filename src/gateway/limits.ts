import { LRUCache } from 'lru-cache';
import { slowDown } from './denial.ts';

/** A caller that has been idle may spend this many seconds' worth of calls at once. */
const BURST_SECONDS = 20;

/** A token bucket for each key. */
export class RateLimit {
  readonly #buckets = new LRUCache<string, { left: number; at: number }>({ max: 10_000 });
  readonly #perSecond: number;
  readonly #what: string;

  constructor(perSecond: number, what: string) {
    this.#perSecond = perSecond;
    this.#what = what;
  }

  /** Throws if the key has less than that left. */
  check(key: string, cost = 1): void {
    if (this.#left(key) < cost) throw slowDown(`more than ${this.#perSecond} ${this.#what} a second`);
  }

  spend(key: string, cost = 1): void {
    this.check(key, cost);
    this.#buckets.set(key, { left: this.#left(key) - cost, at: performance.now() });
  }

  #left(key: string): number {
    const full = this.#perSecond * BURST_SECONDS;
    const bucket = this.#buckets.get(key);
    if (!bucket) return full;
    return Math.min(full, bucket.left + ((performance.now() - bucket.at) / 1000) * this.#perSecond);
  }
}

/** Room that callers take and give back. No one caller can fill it. */
export class Capacity {
  readonly #limits: { total: number; each: number };
  readonly #taken = new Map<string, number>();
  #total = 0;

  constructor(limits: { total: number; each: number }) {
    this.#limits = limits;
  }

  /** Gives the function that returns the room, or undefined if there is too little. */
  take(key: string, amount = 1): (() => void) | undefined {
    const { total, each } = this.#limits;
    if (this.#total + amount > total || (this.#taken.get(key) ?? 0) + amount > each) return undefined;
    this.#add(key, amount);
    return () => this.#add(key, -amount);
  }

  #add(key: string, amount: number): void {
    const taken = (this.#taken.get(key) ?? 0) + amount;
    if (taken > 0) this.#taken.set(key, taken);
    else this.#taken.delete(key);
    this.#total += amount;
  }
}
