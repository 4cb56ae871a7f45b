import ipaddr from 'ipaddr.js';
import { remember } from '../api/remember.ts';
import type { Matcher, Sense } from './pattern.ts';

const DEFAULT_PORT = 443;

/** An entry of `egress`: a name, `*`, `*.domain`, an address or a range, perhaps with a port. */
export interface HostPattern {
  /** In lower case, without a final dot or brackets. */
  host: string;
  port?: number;
  /** For an address, `bits` is its whole length. */
  range?: { address: ipaddr.IPv4 | ipaddr.IPv6; bits: number };
}

const LABEL = /^[a-z0-9_]([-a-z0-9_]{0,61}[a-z0-9_])?$/;
/** Resolvers read a name that ends like this as an address in another notation, such as 0x7f.1. */
const NUMERIC = /^(\d+|0x[0-9a-f]*)$/;

export const parseHostPattern = remember((text): HostPattern | undefined => {
  const entry = text.toLowerCase();
  const [, written = entry, digits] =
    /^\[(.*:.*)\](?::(\d+))?$/.exec(entry) ?? /^([^:]*):(\d+)$/.exec(entry) ?? [];
  const port = digits === undefined ? undefined : Number(digits);
  if (port !== undefined && (port < 1 || port > 65_535)) return undefined;

  const range = parseRange(written);
  if (range) {
    const { address, bits } = range;
    return { host: `${address.toString()}${written.includes('/') ? `/${bits}` : ''}`, port, range };
  }
  const host = written.replace(/\.$/, '');
  const labels = host.split('.');
  const valid = labels.every((label, index) => LABEL.test(label) || (index === 0 && label === '*'));
  return valid && host.length <= 253 && !NUMERIC.test(labels.at(-1) ?? '') ? { host, port } : undefined;
});

function parseRange(text: string): HostPattern['range'] {
  const [, written = '', prefix] = /^([0-9a-f.:]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  // The library also reads octal and hexadecimal IPv4, even inside IPv6; people would not.
  const dotted = written.slice(written.lastIndexOf(':') + 1);
  if (written.includes('.') && !ipaddr.IPv4.isValidFourPartDecimal(dotted)) return undefined;
  if (!/[.:]/.test(written) || !ipaddr.isValid(written)) return undefined;

  const length = written.includes(':') ? 128 : 32;
  const address = ipaddr.process(written);
  // An IPv4 address mapped into IPv6 is that IPv4 address.
  const mapped = address.kind() === 'ipv4' ? length - 32 : 0;
  const bits = Number(prefix ?? length);
  return bits <= length && bits >= mapped ? { address, bits: bits - mapped } : undefined;
}

export function formatHost({ host, port }: HostPattern): string {
  if (port === undefined) return host;
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** One host or address in the spelling that scopes use, which leaves out port 443; undefined for anything else. */
export function canonicalHost(text: string): string | undefined {
  const parsed = parseHostPattern(text);
  if (!parsed || /[*/]/.test(parsed.host)) return undefined;
  return parsed.port === DEFAULT_PORT ? parsed.host : formatHost(parsed);
}

/** The host of an http or https URL, in the same spelling. */
export function hostOfUrl(url: string): string | undefined {
  const parsed = URL.parse(url);
  return parsed
    ? canonicalHost(`${parsed.hostname}:${parsed.port || (parsed.protocol === 'http:' ? 80 : 443)}`)
    : undefined;
}

function contains({ range }: HostPattern, inner: HostPattern): boolean {
  if (!range) return true;
  const { address, bits } = range;
  return (
    inner.range?.address.kind() === address.kind() &&
    inner.range.bits >= bits &&
    inner.range.address.match(address, bits)
  );
}

export function hostMatcher(patterns: readonly string[], sense: Sense): Matcher {
  /** `*.domain` is filed under `.domain`, so that a long list of them costs no more than a short one. */
  const names = new Map<string, HostPattern[]>();
  /** `*`, and ranges. */
  const wide: HostPattern[] = [];
  for (const pattern of patterns.flatMap((text) => parseHostPattern(text) ?? [])) {
    const name = pattern.host.replace(/^\*/, '');
    if (pattern.range || name === '') wide.push(pattern);
    else names.getOrInsert(name, []).push(pattern);
  }
  const suffixLengths = [
    ...new Set([...names.keys()].flatMap((name) => (name.startsWith('.') ? name.length : []))),
  ];
  return {
    covers(item) {
      const wanted = parseHostPattern(item);
      if (!wanted) return sense === 'restrict';
      const port = wanted.port ?? DEFAULT_PORT;
      const atPort = (pattern: HostPattern) =>
        (pattern.port ?? (sense === 'grant' ? DEFAULT_PORT : port)) === port;
      const isListed = (name: string) => names.get(name)?.some(atPort) ?? false;
      return (
        isListed(wanted.host) ||
        suffixLengths.some(
          (length) => wanted.host.at(-length) === '.' && isListed(wanted.host.slice(-length)),
        ) ||
        wide.some((pattern) => atPort(pattern) && contains(pattern, wanted))
      );
    },
    cost: 2 + suffixLengths.length + 2 * wide.length,
  };
}
