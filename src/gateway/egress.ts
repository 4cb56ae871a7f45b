import ipaddr from 'ipaddr.js';
import { isInternalName } from '../policy/network.ts';
import type { Holdings } from '../scope/holdings.ts';
import { canonicalHost, formatHost, hostMatcher, hostOfUrl } from '../scope/hosts.ts';
import { listOf } from '../scope/kinds.ts';
import type { Matcher } from '../scope/pattern.ts';

/** A host as scopes spell it, and its port. */
export interface Target {
  item: string;
  port: number;
}

/** `host` is as in a URL, so an IPv6 address has its brackets. */
export function targetOf(host: string, port: number): Target | undefined {
  const item = canonicalHost(`${host}:${port}`);
  return item === undefined ? undefined : { item, port };
}

/** The clouds' metadata services that are not link-local: AWS over IPv6, Google over IPv6, Alibaba, Azure, Oracle. */
const METADATA = ['fd00:ec2::254', 'fd20:ce::254', '100.100.100.200', '168.63.129.16', '192.0.0.192'];

/** Where a Service may be. Some clusters take their addresses from reserved ranges. */
const SERVICE_RANGES = ['private', 'uniqueLocal', 'loopback', 'carrierGradeNat', 'reserved'];

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** An address, and the IPv4 address that it leads to through NAT64, if it does. */
function spellings(text: string): [Address, ...Address[]] {
  const address = ipaddr.process(text);
  const translated = address.kind() === 'ipv6' && address.match(NAT64);
  return translated ? [ipaddr.fromByteArray(address.toByteArray().slice(12)), address] : [address];
}

function zoneOf(address: Address): 'public' | 'cluster' | 'special' {
  const range = address.range();
  if (METADATA.includes(address.toString())) return 'special';
  if (SERVICE_RANGES.includes(range)) return 'cluster';
  return range === 'unicast' && (address.kind() === 'ipv4' || address.match(GLOBAL_IPV6))
    ? 'public'
    : 'special';
}

/** What one agent may reach. */
export interface Egress {
  /** Whether it may ask for the host at all. Any other is not even looked up. */
  admits: (target: Target) => boolean;
  /** Why an address of an admitted host is closed, if it is. */
  objection: (target: Target, address: string) => string | undefined;
}

/** `clusterRanges` covers the addresses that are internal although they look public. */
export function egressOf(
  { holdings: { items, network }, modelUrl }: { holdings: Holdings; modelUrl?: string },
  clusterRanges: Matcher,
): Egress {
  const model = modelUrl !== undefined && items.model.length > 0 ? listOf(hostOfUrl(modelUrl)) : [];
  // Only the platform writes model routes, so one that points at a Service or an address names it outright.
  const internal = [...network.internal, ...model.filter(isInternalName)];

  return {
    admits: ({ item }) => items.egress.includes(item) || model.includes(item),

    objection({ item, port }, text) {
      if (!ipaddr.isValid(text)) return 'it is not an address';
      const addresses = spellings(text);
      const covers = (ranges: Matcher) =>
        addresses.some((address) => ranges.covers(formatHost({ host: address.toString(), port })));
      if (covers(hostMatcher(network.deniedRanges, 'restrict'))) return 'a deny rule names its address';
      if (covers(hostMatcher(internal, 'grant'))) return undefined;

      const zone = zoneOf(addresses[0]);
      if (zone === 'special')
        return 'its address is link-local or special, and no platform policy names that address or range';
      if (zone === 'public' && !covers(clusterRanges)) return undefined;
      return internal.includes(item)
        ? undefined
        : 'its address is internal, and no platform policy names that Service, address or range';
    },
  };
}
