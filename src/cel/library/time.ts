import { LRUCache } from 'lru-cache';
import { charge } from '../budget.ts';
import { fail } from '../errors.ts';
import { Measure } from '../values.ts';
import { forEach, type Table } from './table.ts';

const MILLISECOND = 1_000_000n;
const SECOND = 1000n * MILLISECOND;
const UNITS = {
  ns: 1n,
  us: 1000n,
  µs: 1000n,
  μs: 1000n,
  ms: MILLISECOND,
  s: SECOND,
  m: 60n * SECOND,
  h: 3600n * SECOND,
};

/** The years 1 to 9999. */
export const EARLIEST = -62_135_596_800n * SECOND;
const LATEST = 253_402_300_800n * SECOND - 1n;

export class Timestamp extends Measure {
  readonly kind = 'timestamp';
  /** The offset that it was written with, which only `string()` shows. */
  readonly offset: string;

  constructor(nanos: bigint, offset = 'Z') {
    super(nanos >= EARLIEST && nanos <= LATEST ? nanos : fail('timestamp out of range'));
    this.offset = offset;
  }

  static of(date: Date): Timestamp {
    return new Timestamp(BigInt(date.getTime()) * MILLISECOND);
  }

  plus(nanos: bigint): Timestamp {
    return new Timestamp(this.nanos + nanos, this.offset);
  }

  /** Whole units since 1970, rounded towards the past. */
  floor(unit: bigint): bigint {
    return (this.nanos - EARLIEST) / unit + EARLIEST / unit;
  }
}

export class Duration extends Measure {
  readonly kind = 'duration';

  constructor(nanos: bigint) {
    super(BigInt.asIntN(64, nanos) === nanos ? nanos : fail('duration out of range'));
  }
}

const RFC_3339 = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)$/;

function parseTimestamp(text: string): Timestamp {
  charge(50);
  const [, local = '', fraction = '', offset = ''] = RFC_3339.exec(text) ?? [];
  const date = new Date(local + offset);
  // Date would take 30 February for 2 March.
  if (Number.isNaN(date.getTime()) || !new Date(`${local}Z`).toISOString().startsWith(local)) {
    fail(`'${text}' is not a timestamp, such as '2027-02-01T09:30:00Z'`);
  }
  const nanos = BigInt(date.getTime()) * MILLISECOND + BigInt(fraction.slice(0, 9).padEnd(9, '0'));
  return new Timestamp(nanos, offset.replace(/.00:00/, 'Z'));
}

function formatTimestamp(timestamp: Timestamp): string {
  charge(40);
  const seconds = timestamp.floor(SECOND);
  const fraction = `.${String(timestamp.nanos - seconds * SECOND).padStart(9, '0')}`.replace(/\.?0*$/, '');
  const { offset } = timestamp;
  const local = new Date(Number(seconds) * 1000 + (offset === 'Z' ? 0 : parseOffset(offset)));
  return local.toISOString().slice(0, -5) + fraction + offset;
}

function parseDuration(text: string): Duration {
  charge(15 + 10 * text.length);
  if (!/^[+-]?(0|((\d+(\.\d*)?|\.\d+)([nuµμm]?s|m|h))+)$/.test(text)) {
    fail(`'${text}' is not a duration, such as '1h30m'`);
  }
  let nanos = 0n;
  for (const [, whole = '', fraction = '', name] of text.matchAll(/(\d*)\.?(\d*)([nuµμm]?s|m|h)/g)) {
    const unit = UNITS[name as keyof typeof UNITS];
    nanos += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
  }
  return new Duration(text.startsWith('-') ? -nanos : nanos);
}

function formatDuration({ nanos }: Duration): string {
  charge(15);
  const seconds = Number(nanos / SECOND) + Number(nanos % SECOND) / 1e9;
  return `${Math.abs(seconds) < 1e-6 ? seconds.toFixed(9).replace(/\.?0*$/, '') : seconds}s`;
}

/** How many milliseconds a time zone is ahead of UTC at some instant. */
type Zone = (instant: number) => number;

function parseOffset(text: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = text.replace(/^[+-]/, '').split(':').map(Number);
  return (text.startsWith('-') ? -1000 : 1000) * (hours * 3600 + minutes * 60 + seconds);
}

/** A formatter holds some 30 KB outside the heap, so expressions share them. */
const formatters = new LRUCache<string, Intl.DateTimeFormat>({
  max: 1000,
  memoMethod: (timeZone) => new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' }),
});

/** Intl also takes names in any case, and abbreviations such as PST. Kubernetes does not. */
function formatterOf(name: string): Intl.DateTimeFormat | undefined {
  if (!/^[A-Z]\w*(\/[A-Z][\w+-]*)+$/.test(name)) return undefined;
  try {
    const formatter = formatters.memo(name);
    const { timeZone } = formatter.resolvedOptions();
    return timeZone === name || timeZone.toLowerCase() !== name.toLowerCase() ? formatter : undefined;
  } catch {
    return undefined;
  }
}

export function compileZone(name: string): Zone {
  if (name === 'UTC' || name === 'GMT') return () => 0;
  // Kubernetes takes -00:30 for +00:30.
  if (/^(?!-00:(?!00))[+-]?[01]\d:[0-5]\d$/.test(name)) {
    const offset = parseOffset(name);
    return () => offset;
  }
  charge(1500);
  const formatter =
    formatterOf(name) ?? fail(`'${name}' is not a time zone, such as 'Europe/Paris' or '+01:00'`);
  return (instant) => {
    charge(80);
    return parseOffset(formatter.format(instant).split('GMT')[1] ?? '');
  };
}

const CALENDAR: Record<string, (date: Date) => number> = {
  getFullYear: (date) => date.getUTCFullYear(),
  getMonth: (date) => date.getUTCMonth(),
  getDate: (date) => date.getUTCDate(),
  getDayOfMonth: (date) => date.getUTCDate() - 1,
  getDayOfWeek: (date) => date.getUTCDay(),
  getDayOfYear: (date) => (date.getTime() - new Date(date).setUTCMonth(0, 1)) / 86_400_000,
  getHours: (date) => date.getUTCHours(),
  getMinutes: (date) => date.getUTCMinutes(),
  getSeconds: (date) => date.getUTCSeconds(),
  getMilliseconds: (date) => date.getUTCMilliseconds(),
};

export const time = (): Table => ({
  'timestamp(string): timestamp': parseTimestamp,
  'timestamp(int): timestamp': (seconds: bigint) => new Timestamp(seconds * SECOND),
  'duration(string): duration': parseDuration,
  'int(timestamp): int': (timestamp: Timestamp) => timestamp.floor(SECOND),
  'int(duration): int': (duration: Duration) => duration.nanos,
  'string(timestamp): string': formatTimestamp,
  'string(duration): string': formatDuration,

  '+(timestamp, duration): timestamp': (a: Timestamp, b: Duration) => a.plus(b.nanos),
  '+(duration, timestamp): timestamp': (a: Duration, b: Timestamp) => b.plus(a.nanos),
  '-(timestamp, duration): timestamp': (a: Timestamp, b: Duration) => a.plus(-b.nanos),
  '-(timestamp, timestamp): duration': (a: Measure, b: Measure) => new Duration(a.nanos - b.nanos),
  '+(duration, duration): duration': (a: Measure, b: Measure) => new Duration(a.nanos + b.nanos),
  '-(duration, duration): duration': (a: Measure, b: Measure) => new Duration(a.nanos - b.nanos),

  'duration.getHours(): int': ({ nanos }: Duration) => nanos / UNITS.h,
  'duration.getMinutes(): int': ({ nanos }: Duration) => nanos / UNITS.m,
  'duration.getSeconds(): int': ({ nanos }: Duration) => nanos / UNITS.s,
  'duration.getMilliseconds(): int': ({ nanos }: Duration) => nanos / UNITS.ms,
  ...forEach(Object.entries(CALENDAR), ([name, field]) => {
    const get = (timestamp: Timestamp, zone?: Zone) => {
      charge(20);
      const instant = Number(timestamp.floor(MILLISECOND));
      return BigInt(field(new Date(instant + (zone?.(instant) ?? 0))));
    };
    return { [`timestamp.${name}(): int`]: get, [`timestamp.${name}(zone): int`]: get };
  }),
});
