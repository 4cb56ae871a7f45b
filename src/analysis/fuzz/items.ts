import type { Kind } from '../../api/decision.ts';
import { literal, objectName } from '../../api/fields.ts';
import { sortedSet } from '../../api/lists.ts';
import { canonicalHost, formatHost, parseHostPattern } from '../../scope/hosts.ts';
import { canonicalImage, parseImagePattern } from '../../scope/images.ts';
import { isLiteral } from '../../scope/pattern.ts';

/** Stands for the requester's name in an item, for rules such as `item.startsWith(requester.name + '.')`. */
export const OWNER = 'the-requester';

const Literal = literal(128);

/** A text that fits both patterns, if any does. */
function blend(a: string, b: string): string {
  const [one, other] = [a.split('*'), b.split('*')];
  const longer = (x = '', y = '') => (x.length > y.length ? x : y);
  const middle = [...one.slice(1, -1), ...other.slice(1, -1)];
  return [longer(one[0], other[0]), ...middle, longer(one.at(-1), other.at(-1))].join('x');
}

/**
 * Items that a request can hold and that the pattern is likely to cover. `rivals` are the patterns to land inside as
 * well, and `words` are what the rule's `where` looks for.
 */
export function itemsFor(
  kind: Kind,
  pattern: string,
  rivals: readonly string[],
  words: readonly string[],
): string[] {
  const fillers = [
    'x',
    ...words.flatMap((word) => [
      word,
      `${word}x`,
      `x${word}`,
      `${OWNER}${word}x`,
      `x${word}${OWNER}`,
      `other${word}x`,
    ]),
  ];
  const texts = isLiteral(pattern)
    ? [pattern]
    : [
        ...fillers.map((filler) => pattern.replaceAll('*', () => filler)),
        ...rivals.filter((rival) => !isLiteral(rival)).map((rival) => blend(pattern, rival)),
      ];
  if (kind === 'images') return sortedSet([pattern, ...texts].flatMap(imagesFor));
  if (kind === 'egress') return sortedSet([pattern, ...texts].flatMap(hostsFor));
  const schema = ['credentials', 'workspace', 'configMaps', 'imagePullSecrets'].includes(kind)
    ? objectName
    : Literal;
  return sortedSet(texts.filter((text) => schema.safeParse(text).success));
}

function imagesFor(text: string): string[] {
  const { registry = '', repository = '', tag = '', digest = '' } = parseImagePattern(text) ?? {};
  const name = `${registry === '*' ? 'example.com' : registry}/${repository}`.replaceAll('*', 'x');
  const pinned = `@${(digest.replace(/^\*$/, '').replaceAll('*', '') || 'sha256:').padEnd(71, '0')}`;
  const versions = digest ? [pinned] : tag ? [`:${tag.replaceAll('*', '1')}`] : [':1.0', ':latest', pinned];
  return versions.flatMap((version) => canonicalImage(name + version) ?? []);
}

function hostsFor(text: string): string[] {
  const pattern = parseHostPattern(text);
  if (!pattern) return [];
  const host = pattern.range?.address.toString() ?? pattern.host.replace('*', 'x');
  return [pattern.port, pattern.port ?? 8443].flatMap(
    (port) => canonicalHost(formatHost({ host, port })) ?? [],
  );
}
