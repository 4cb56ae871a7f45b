import { Gauge } from '@prometheus-io/client';
import type { StoredRequest } from '../api/request.ts';
import { isFinal } from '../api/status.ts';
import type { Reference } from '../kube/client.ts';
import { keyOf } from '../kube/store.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Caller } from './authenticate.ts';
import type { Cache } from './cache.ts';
import { Capacity } from './limits.ts';
import { type Report, reportOn } from './report.ts';
import { notFound } from './tool-error.ts';

/** A waiting call keeps its arguments in memory, so it counts once for each 32 KiB of them. */
const WAITS = { total: 2048, each: 1024, bytes: 32 * 1024 };

const PROGRESS_MS = 10_000;

/** One call of a tool. */
export interface Call {
  caller: Caller;
  /** The size of its message. */
  bytes: number;
  /** Aborts when the client has gone. That looks the same as a cancel, so it ends the wait and never the child. */
  signal: AbortSignal;
  progress: (report: Report) => void;
}

/**
 * Reads or writes a request by `act`, and follows it until it ends, the time is up or the gateway shuts down. It listens
 * from before `act`, so no change can slip between the two.
 */
export type Wait = (
  call: Call,
  at: Reference,
  seconds: number,
  act: () => Promise<StoredRequest>,
) => Promise<Report>;

/** One version of a request. It has no report if it is the removal. */
interface Version {
  uid?: string;
  number: number;
  report?: Report;
}

const versionOf = (request: StoredRequest): Version => ({
  uid: request.metadata.uid,
  number: Number(request.metadata.resourceVersion),
  report: reportOn(request),
});

const isOver = ({ report }: Version) => !report || isFinal(report.phase);

export function waiter({ draining, metrics }: Runtime, cache: Cache): Wait {
  const room = new Capacity(WAITS);
  const waiting = new Gauge({
    name: 'remit_gateway_waiting_calls',
    help: 'Tool calls that are waiting for a subagent.',
    registers: [metrics],
  });

  return async (call, at, seconds, act) => {
    const release = seconds > 0 && room.take(keyOf(call.caller), Math.ceil(call.bytes / WAITS.bytes));
    if (!release) return reportOn(await act());

    let seen: Version | undefined;
    let expired = false;
    let wake: () => void = () => undefined;
    const stop = () => {
      expired = true;
      wake();
    };
    const unfollow = cache.follow(at, (request, uid) => {
      // A result is kept even if its request is deleted the next moment.
      if (!seen || seen.uid !== uid || !isOver(seen))
        seen = request ? versionOf(request) : { uid, number: Infinity };
      wake();
    });
    const timers = [setTimeout(stop, seconds * 1000), setInterval(() => wake(), PROGRESS_MS)];
    const signals = [call.signal, draining];
    for (const signal of signals) signal.addEventListener('abort', stop);
    const mayWait = () => !expired && !signals.some(({ aborted }) => aborted);
    waiting.inc();

    try {
      let current = await act().then(versionOf);
      for (;;) {
        // The watch may still be telling of what came before `act`.
        if (seen && seen.uid === current.uid && seen.number > current.number && !isOver(current))
          current = seen;
        if (!current.report) throw notFound(at.name);
        if (isOver(current) || !mayWait()) return current.report;
        call.progress(current.report);
        await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      waiting.dec();
      for (const signal of signals) signal.removeEventListener('abort', stop);
      timers.forEach(clearTimeout);
      unfollow();
      release();
    }
  };
}
