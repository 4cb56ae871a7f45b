import ipaddr from 'ipaddr.js';
import { charge } from '../budget.ts';
import { fail } from '../errors.ts';
import { Opaque } from '../values.ts';
import type { Table } from './table.ts';

const IPV4 = /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/;

export class Ip extends Opaque {
  readonly kind = 'IP';
  readonly width: 32 | 128;
  readonly bits: bigint;

  constructor(width: 32 | 128, bits: bigint) {
    super();
    this.width = width;
    this.bits = bits;
  }

  /** The canonical form. */
  get identity(): string {
    charge(150);
    const address = ipaddr.fromByteArray([
      ...Buffer.from(this.bits.toString(16).padStart(this.width / 4, '0'), 'hex'),
    ]);
    return address instanceof ipaddr.IPv6 ? address.toRFC5952String() : address.toString();
  }

  masked(prefix: number): bigint {
    charge(4);
    const rest = BigInt(this.width - prefix);
    return (this.bits >> rest) << rest;
  }
}

export class Cidr extends Opaque {
  readonly kind = 'CIDR';
  readonly ip: Ip;
  readonly prefix: number;

  constructor(ip: Ip, prefix: number) {
    super();
    this.ip = ip;
    this.prefix = prefix;
  }

  get identity(): string {
    return `${this.ip.identity}/${this.prefix}`;
  }

  contains(ip: Ip): boolean {
    return ip.width === this.ip.width && ip.masked(this.prefix) === this.ip.masked(this.prefix);
  }
}

function parseIpv4(text: string): number | undefined {
  return IPV4.test(text) ? text.split('.').reduce((sum, part) => sum * 256 + Number(part), 0) : undefined;
}

export function parseIpv6(text: string): bigint | undefined {
  charge(300);
  // ipaddr.js would read ::1.2.3.4 as ::ffff:1.2.3.4.
  const hex = text.replace(/(?<=:)[\d.]{7,15}$/, (dotted) => {
    const bits = parseIpv4(dotted);
    return bits === undefined ? dotted : `${(bits >>> 16).toString(16)}:${(bits & 0xffff).toString(16)}`;
  });
  if (!/^(?!.*\w{5})[\da-f:]{2,39}$/i.test(hex)) return undefined;
  if ((hex.includes('::') && hex.split(':').filter(Boolean).length > 7) || !ipaddr.IPv6.isValid(hex))
    return undefined;
  return ipaddr.IPv6.parse(hex).parts.reduce((sum, part) => (sum << 16n) | BigInt(part), 0n);
}

/** Kubernetes refuses what other parsers guess at: leading zeros, short forms, zones and IPv4 written as IPv6. */
function parseIp(text: string): Ip | undefined {
  charge(20);
  const bits = text.includes(':') ? parseIpv6(text) : parseIpv4(text);
  if (typeof bits === 'number') return new Ip(32, BigInt(bits));
  return bits === undefined || bits >> 32n === 0xffffn ? undefined : new Ip(128, bits);
}

function parseCidr(text: string): Cidr | undefined {
  const [, address, prefix] = /^([^/]*)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const ip = address === undefined ? undefined : parseIp(address);
  return ip && Number(prefix) <= ip.width ? new Cidr(ip, Number(prefix)) : undefined;
}

const toIp = (ip: string | Ip) =>
  ip instanceof Ip ? ip : (parseIp(ip) ?? fail(`'${ip}' is not an IP address`));

const toCidr = (cidr: string | Cidr) =>
  cidr instanceof Cidr ? cidr : (parseCidr(cidr) ?? fail(`'${cidr}' is not a CIDR, such as '10.0.0.0/8'`));

const containsIp = (cidr: Cidr, ip: string | Ip) => cidr.contains(toIp(ip));

function containsCidr(outer: Cidr, other: string | Cidr): boolean {
  const inner = toCidr(other);
  return outer.prefix <= inner.prefix && outer.contains(inner.ip);
}

function within(...ranges: string[]): (ip: Ip) => boolean {
  return (ip) =>
    ranges.some((range) => range.includes(':') === (ip.width === 128) && toCidr(range).contains(ip));
}

const isSpecial = within(
  ...['0.0.0.0/32', '127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/4', '255.255.255.255/32'],
  ...['::/127', 'fe80::/10', 'ff00::/8'],
);

export const network = (): Table => ({
  'ip(string): IP': toIp,
  'isIP(string): bool': (text: string) => parseIp(text) !== undefined,
  'ip.isCanonical(string): bool': (text: string) => toIp(text).identity === text,
  'string(IP): string': (ip: Ip) => ip.identity,
  'IP.family(): int': (ip: Ip) => (ip.width === 32 ? 4n : 6n),
  'IP.isUnspecified(): bool': (ip: Ip) => ip.bits === 0n,
  'IP.isLoopback(): bool': within('127.0.0.0/8', '::1/128'),
  'IP.isLinkLocalUnicast(): bool': within('169.254.0.0/16', 'fe80::/10'),
  'IP.isLinkLocalMulticast(): bool': (ip: Ip) =>
    ip.width === 32 ? ip.bits >> 8n === 0xe0_00_00n : ((ip.bits >> 112n) & 0xff0fn) === 0xff02n,
  'IP.isGlobalUnicast(): bool': (ip: Ip) => !isSpecial(ip),

  'cidr(string): CIDR': toCidr,
  'isCIDR(string): bool': (text: string) => parseCidr(text) !== undefined,
  'string(CIDR): string': (cidr: Cidr) => cidr.identity,
  'CIDR.containsIP(IP): bool': containsIp,
  'CIDR.containsIP(string): bool': containsIp,
  'CIDR.containsCIDR(CIDR): bool': containsCidr,
  'CIDR.containsCIDR(string): bool': containsCidr,
  'CIDR.ip(): IP': (cidr: Cidr) => cidr.ip,
  'CIDR.masked(): CIDR': ({ ip, prefix }: Cidr) => new Cidr(new Ip(ip.width, ip.masked(prefix)), prefix),
  'CIDR.prefixLength(): int': (cidr: Cidr) => BigInt(cidr.prefix),
});
