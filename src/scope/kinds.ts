import type { Items, Kind, Reason } from '../api/decision.ts';
import type { Manifest, Scope } from '../api/manifest.ts';
import { GENERATED_PREFIX } from '../api/names.ts';
import type { Selector } from '../api/policy.ts';
import { WorkspaceAccess } from '../api/request.ts';
import { hostMatcher, parseHostPattern } from './hosts.ts';
import { canonicalImage, imageMatcher, parseImagePattern } from './images.ts';
import { nameMatcher, type Matcher, type Sense } from './pattern.ts';

interface KindRow {
  /** Its list in a rule. */
  field: Exclude<keyof Selector, 'when' | 'where'>;
  matcher: (patterns: readonly string[], sense: Sense) => Matcher;
  /** What a pattern must look like, where not every text is one. */
  syntax?: { parse: (pattern: string) => unknown; expected: string };
  /** Why a request is refused when an item is not allowed. Without it, the item is dropped. */
  refusal?: Reason;
  /** Judged by policy alone, not by the parent. */
  policyOnly?: true;
}

/** A Sandbox's controller puts the volume's name in front of the claim's. */
const madeByRemit = (name: string) =>
  name.startsWith(GENERATED_PREFIX) || name.startsWith(`shared-data-${GENERATED_PREFIX}`);

const names: KindRow['matcher'] = (patterns) => nameMatcher(patterns);

/** What Remit made holds other agents' tasks and results, so no wildcard grants it. */
const objects: KindRow['matcher'] = (patterns, sense) =>
  nameMatcher(patterns, sense === 'grant' ? madeByRemit : undefined);

const LEVELS: readonly string[] = WorkspaceAccess.options;

const levels: KindRow['matcher'] = ([level = 'none'], sense) => {
  const rank = LEVELS.indexOf(level);
  return nameMatcher(sense === 'grant' ? LEVELS.slice(0, rank + 1) : LEVELS.slice(rank));
};

/** The name of a skill's ConfigMap, as Rossoctl derives it. Comparing these leaves no second spelling to dodge a rule with. */
export function canonicalSkill(name: string, { pattern = false } = {}): string {
  const spelt = name.toLowerCase().replace(pattern ? /[^-a-z0-9.*]/g : /[^-a-z0-9.]/g, '-');
  return /[^-.](.*[^-.])?/.exec(spelt)?.[0] ?? 'resource';
}

export const KINDS: Readonly<Record<Kind, KindRow>> = {
  images: {
    field: 'images',
    matcher: imageMatcher,
    syntax: {
      parse: parseImagePattern,
      expected: 'an image pattern, such as ghcr.io/example/*, or */*agent* for any registry',
    },
    refusal: 'ImageNotAllowed',
    policyOnly: true,
  },
  features: { field: 'features', matcher: names, refusal: 'FeatureNotAllowed', policyOnly: true },
  capabilities: { field: 'capabilities', matcher: names },
  credentials: { field: 'credentials', matcher: objects },
  egress: {
    field: 'egress',
    matcher: hostMatcher,
    syntax: { parse: parseHostPattern, expected: 'a host[:port], "*", "*.domain", an IP address or a CIDR' },
  },
  skills: {
    field: 'skills',
    matcher: (patterns, sense) =>
      objects(
        patterns.map((name) => canonicalSkill(name, { pattern: true })),
        sense,
      ),
  },
  model: { field: 'models', matcher: names },
  workspace: { field: 'workspaces', matcher: objects },
  workspaceAccess: { field: 'workspaceAccess', matcher: levels },
  configMaps: { field: 'configMaps', matcher: objects, refusal: 'ReferenceNotAllowed' },
  imagePullSecrets: { field: 'imagePullSecrets', matcher: objects, refusal: 'ReferenceNotAllowed' },
  audiences: { field: 'audiences', matcher: names, refusal: 'ReferenceNotAllowed' },
};

export const ALL_KINDS = Object.keys(KINDS) as Kind[];

export function byKind<T>(make: (kind: Kind) => T): Record<Kind, T> {
  const record = {} as Record<Kind, T>;
  for (const kind of ALL_KINDS) record[kind] = make(kind);
  return record;
}

export const listOf = <T>(value: T | null | undefined): T[] =>
  value === null || value === undefined ? [] : [value];

/** The patterns that a rule has for a kind. */
export const patternsOf = (selector: Selector, kind: Kind): string[] =>
  [selector[KINDS[kind].field] ?? []].flat();

/** Write access includes read access, so it counts as both items. That is how it narrows to the lower one. */
export const accessItems = (level: WorkspaceAccess): string[] => LEVELS.slice(1, LEVELS.indexOf(level) + 1);

export function scopeOf(items: Items): Scope {
  return {
    capabilities: [...items.capabilities],
    credentials: [...items.credentials],
    egress: [...items.egress],
    skills: [...items.skills],
    model: items.model[0] ?? null,
    workspace: items.workspace[0] ?? null,
    workspaceAccess: WorkspaceAccess.options[items.workspaceAccess.length] ?? 'none',
  };
}

export const scopeItems = (scope: Scope): Pick<Items, keyof Scope> => ({
  ...scope,
  model: listOf(scope.model),
  workspace: listOf(scope.workspace),
  workspaceAccess: accessItems(scope.workspaceAccess),
});

/** All that an admitted agent was given. */
export function itemsOf(manifest: Manifest): Items {
  const { scope, image, features, configMaps, imagePullSecret, audiences } = manifest;
  return {
    ...scopeItems(scope),
    images: [canonicalImage(image) ?? image],
    features,
    configMaps,
    imagePullSecrets: listOf(imagePullSecret),
    audiences,
  };
}
