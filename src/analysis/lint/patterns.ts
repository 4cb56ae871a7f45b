import type { Kind } from '../../api/decision.ts';
import type { Path } from '../../api/parse.ts';
import type { Rule } from '../../policy/compile.ts';
import { parseHostPattern } from '../../scope/hosts.ts';
import { parseImagePattern } from '../../scope/images.ts';
import { ALL_KINDS, canonicalSkill, KINDS, patternsOf } from '../../scope/kinds.ts';
import { glob, isLiteral, type Sense } from '../../scope/pattern.ts';

/** One entry of one of a rule's lists. */
export interface Entry {
  kind: Kind;
  pattern: string;
  sense: Sense;
  path: Path;
}

export const entriesOf = ({ source, path, sense }: Rule): Entry[] =>
  ALL_KINDS.flatMap((kind) =>
    patternsOf(source, kind).flatMap((pattern, index) => {
      const list = [...path, KINDS[kind].field];
      if (kind !== 'workspaceAccess') return { kind, pattern, sense, path: [...list, index] };
      return pattern === 'none' && sense === 'grant' ? [] : { kind, pattern, sense, path: list };
    }),
  );

export const describeEntry = ({ kind, pattern }: Entry): string => `${KINDS[kind].field} "${pattern}"`;

const spelt = (kind: Kind, pattern: string) =>
  kind === 'skills' ? canonicalSkill(pattern, { pattern: true }) : pattern;

/** Whether some text fits both. With a star in each, anything can go between a shared start and a shared end. */
export function globsMeet(a: string, b: string): boolean {
  if (isLiteral(a) || isLiteral(b)) return glob(a)(b) || glob(b)(a);
  const head = (pattern: string) => pattern.slice(0, pattern.indexOf('*'));
  const tail = (pattern: string) => pattern.slice(pattern.lastIndexOf('*') + 1);
  return (
    (head(a).startsWith(head(b)) || head(b).startsWith(head(a))) &&
    (tail(a).endsWith(tail(b)) || tail(b).endsWith(tail(a)))
  );
}

function imagesMeet(a: string, b: string): boolean {
  const [one, other] = [a, b].map(parseImagePattern);
  if (!one || !other) return true;
  const versions =
    one.digest || other.digest
      ? globsMeet(one.digest || '*', other.digest || '*')
      : globsMeet(one.tag || '*', other.tag || '*');
  return versions && globsMeet(one.registry, other.registry) && globsMeet(one.repository, other.repository);
}

/** False only if the rule's lists cover nothing of the entry. Conditions are not looked at. */
export function coversSome(rule: Rule, entry: Entry): boolean {
  const { kind, pattern, sense } = entry;
  const own = patternsOf(rule.source, kind);
  if (kind === 'images') return own.some((each) => imagesMeet(each, pattern));
  if (rule.matchers[kind]?.covers(spelt(kind, pattern))) return true;
  // Two sets of hosts are either apart, or one is inside the other.
  if (kind === 'egress') return own.some((each) => KINDS.egress.matcher([pattern], sense).covers(each));
  return !isLiteral(pattern) && own.some((each) => globsMeet(spelt(kind, each), spelt(kind, pattern)));
}

/** True only if the rule's lists cover all of the entry. Conditions are not looked at. */
export function coversAll(rule: Rule, { kind, pattern, sense }: Entry): boolean {
  const matcher = rule.matchers[kind];
  if (!matcher) return false;
  if (kind === 'images') {
    // As an item, no tag would mean `latest`; and a pattern with a digest takes any tag.
    const { registry, repository, tag, digest } = parseImagePattern(pattern) ?? {};
    return matcher.covers(
      `${registry ?? ''}/${repository ?? ''}:${(!digest && tag) || '*'}${digest ? `@${digest}` : ''}`,
    );
  }
  if (kind === 'egress' && sense === 'restrict' && parseHostPattern(pattern)?.port === undefined) {
    const everyPort = patternsOf(rule.source, kind).filter(
      (each) => parseHostPattern(each)?.port === undefined,
    );
    return KINDS.egress.matcher(everyPort, sense).covers(pattern);
  }
  return matcher.covers(spelt(kind, pattern));
}
