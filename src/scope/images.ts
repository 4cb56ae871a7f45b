import { remember } from '../api/remember.ts';
import { glob, type Matcher, type Sense } from './pattern.ts';

/** The parts of an image reference, or of a pattern for one. A missing tag or digest is empty. */
export interface Image {
  registry: string;
  repository: string;
  tag: string;
  digest: string;
}

const DOCKER_HUB = 'docker.io';
const DOCKER_HUB_ALIASES = new Set(['index.docker.io', 'registry-1.docker.io', 'registry.hub.docker.com']);

const GRAMMAR: Record<keyof Image, RegExp> = {
  registry: /^[a-z0-9]+([.-]+[a-z0-9]+)*(:[1-9]\d{0,4})?$/,
  repository: /^[a-z0-9]+(([./]|__?|-+)[a-z0-9]+)*$/,
  tag: /^(\w[-\w.]{0,127})?$/,
  digest: /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})?$/,
};

const PATTERN_GRAMMAR: Record<keyof Image, RegExp> = {
  registry: /^[-a-z0-9.*]+(:[\d*]+)?$/,
  repository: /^[a-z0-9*]([-a-z0-9._/*]*[a-z0-9*])?$/,
  tag: /^[-\w.*]*$/,
  digest: /^(\*|sha(256|512):[0-9a-f*]+)?$/,
};

/** Splits a reference as container runtimes do, and fills in Docker Hub's defaults. */
function split(text: string, grammar: typeof GRAMMAR): Image | undefined {
  const [, name, tag = '', digest = ''] = /^([^@]+?)(?::([^:/@]+))?(?:@(.+))?$/.exec(text) ?? [];
  if (name === undefined || name.length > 255) return undefined;

  const slash = name.indexOf('/');
  const first = name.slice(0, Math.max(slash, 0));
  const hasRegistry = /[.:]|^localhost$|^\*$/.test(first);
  // It would mean Docker Hub alone, where its author means any registry.
  if (!hasRegistry && name !== '*' && name.startsWith('*')) return undefined;
  const written = hasRegistry ? first.toLowerCase().replace(/:443$/, '') : DOCKER_HUB;
  const registry = DOCKER_HUB_ALIASES.has(written) ? DOCKER_HUB : written;
  const path = hasRegistry ? name.slice(slash + 1) : name;
  const official = registry === DOCKER_HUB && !path.includes('/') && path !== '*';
  const image = {
    registry: name === '*' ? '*' : registry,
    repository: official ? `library/${path}` : path,
    tag,
    digest,
  };
  return Object.entries(grammar).every(([part, form]) => form.test(image[part as keyof Image]))
    ? image
    : undefined;
}

export const parseImage = remember((text) => split(text, GRAMMAR));
export const parseImagePattern = remember((text) => split(text, PATTERN_GRAMMAR));

export function canonicalImage(text: string): string | undefined {
  const image = parseImage(text);
  return (
    image &&
    `${image.registry}/${image.repository}${image.tag && `:${image.tag}`}${image.digest && `@${image.digest}`}`
  );
}

function imageTest(pattern: Image, sense: Sense): (image: Image) => boolean {
  const registry = glob(pattern.registry);
  const repository = glob(pattern.repository);
  const tag = glob(pattern.tag);
  const digest = glob(pattern.digest);
  const version = (image: Image) => {
    if (pattern.digest) return image.digest !== '' && digest(image.digest);
    if (pattern.tag === '' || pattern.tag === '*') return true;
    // A runtime ignores the tag beside a digest, so there it proves nothing about what will run.
    return image.digest ? sense === 'restrict' && tag(image.tag) : tag(image.tag || 'latest');
  };
  return (image) => registry(image.registry) && repository(image.repository) && version(image);
}

export function imageMatcher(patterns: readonly string[], sense: Sense): Matcher {
  const tests = patterns
    .flatMap((text) => parseImagePattern(text) ?? [])
    .map((pattern) => imageTest(pattern, sense));
  return {
    covers(item) {
      const image = parseImagePattern(item);
      return image ? tests.some((test) => test(image)) : sense === 'restrict';
    },
    cost: 1 + tests.length,
  };
}
