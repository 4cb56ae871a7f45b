import { z } from 'zod';

/** Milliseconds since the epoch, both ends included. */
export interface Period {
  from: number;
  to: number;
}

export const ALWAYS: Period = { from: -Infinity, to: Infinity };

/** RFC 3339, also as people, YAML libraries and log collectors spell it: with a space, no seconds, or a zone like +0100. */
export const Instant = z
  .string()
  .transform((text) =>
    text
      .replace(/ (?=\d)/, 'T')
      .replace(/(T\d\d:\d\d)(?= ?[-+Z])/, '$1:00')
      .replace(/ ?([-+]\d\d):?(\d\d)$/, '$1:$2')
      .replace(/ Z$/, 'Z'),
  )
  .pipe(z.iso.datetime({ offset: true, error: 'must be a time with its zone' }))
  .transform((time) => Date.parse(time));

const DAY_MS = 86_400_000;

/** A moment, a day in UTC, or `FROM/TO`. A time without a zone is refused, since a guess would shift the answer by hours. */
export function parsePeriod(text: string): Period {
  const [first = '', last = first, ...more] = text.split('/');
  const [start, end] = [first, last].map(span);
  if (!start || !end || more.length > 0) {
    throw new Error(
      'Expected a time with its zone (2027-01-05T14:30:00Z or 2027-01-05T14:30+01:00), a day in UTC (2027-01-05), or two of them as FROM/TO.',
    );
  }
  if (start.from > end.to) throw new Error('It ends before it begins.');
  return { from: start.from, to: end.to };
}

function span(text: string): Period | undefined {
  if (z.iso.date().safeParse(text).success)
    return { from: Date.parse(text), to: Date.parse(text) + DAY_MS - 1 };
  const from = Instant.safeParse(text).data;
  // A time stands for its whole second, since that is all that Kubernetes and people write down.
  return from === undefined ? undefined : { from, to: from + (text.includes('.') ? 0 : 999) };
}

export const overlap = (a: Period, b: Period): boolean => a.from <= b.to && b.from <= a.to;

export const timeText = (time: number): string => new Date(time).toISOString();
