import type { Items } from '../api/decision.ts';
import { sortedSet } from '../api/lists.ts';
import type { Network } from '../api/manifest.ts';
import { canonicalHost, formatHost, parseHostPattern } from '../scope/hosts.ts';
import type { Rule } from './compile.ts';
import type { Evaluation } from './evaluation.ts';

export const SERVICE = /\.svc(\.[-a-z0-9.]+)?(:\d+)?$|^localhost(:\d+)?$/;

/** Whether naming this host can open an internal address: it is a Service, or the address itself. */
export const isInternalName = (host: string): boolean =>
  SERVICE.test(host) || parseHostPattern(host)?.range !== undefined;

/** The widest private range is fc00::/7. Anything wider, such as 0.0.0.0/0, is another way to write `*`. */
export const WIDEST_INTERNAL_RANGE = 7;

function rangesOf({ source }: Rule, minimumBits: number): string[] {
  return (source.egress ?? []).flatMap((text) => {
    const pattern = parseHostPattern(text);
    return pattern?.range && pattern.range.bits >= minimumBits ? formatHost(pattern) : [];
  });
}

/**
 * What the proxy needs once it has resolved a name. A `where` cannot be asked about an address that is not known yet,
 * so with one a deny rule's ranges still hold and an allow rule's open only the addresses that were admitted.
 * Only the platform opens internal addresses: under its `*`, a tenant could otherwise name the metadata service.
 */
export function networkOf(applicable: readonly Evaluation[], admitted: Items, ceiling?: Network): Network {
  if (admitted.egress.length + admitted.model.length === 0) return { deniedRanges: [], internal: [] };

  const denied = applicable.flatMap(({ deny }) => deny.flatMap((rule) => rangesOf(rule, 0)));
  const candidates = admitted.egress.filter(isInternalName);
  const internal = applicable
    .filter(({ policy }) => policy.tier === 'platform')
    .flatMap((evaluation) =>
      evaluation.allow.flatMap((rule) => [
        ...(rule.where ? [] : rangesOf(rule, WIDEST_INTERNAL_RANGE)),
        ...candidates.filter(
          (host) =>
            evaluation.covers(rule, 'egress', host) &&
            rule.source.egress?.some((text) => canonicalHost(text) === host),
        ),
      ]),
    );
  return {
    deniedRanges: sortedSet([...denied, ...(ceiling?.deniedRanges ?? [])]),
    internal: sortedSet(internal.filter((entry) => !ceiling || ceiling.internal.includes(entry))),
  };
}
