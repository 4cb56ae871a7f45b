import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseQuantity } from '../../../src/api/quantity.ts';
import { canonicalHost, hostMatcher, parseHostPattern } from '../../../src/scope/hosts.ts';
import { canonicalImage, imageMatcher, parseImagePattern } from '../../../src/scope/images.ts';
import { KINDS } from '../../../src/scope/kinds.ts';
import { glob } from '../../../src/scope/pattern.ts';

const seeded = { seed: 2027, numRuns: 3000 };
const textOf = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 9 }).map((parts) => parts.join(''));
const SHA = `sha256:${'a'.repeat(64)}`;

describe('a wildcard pattern', () => {
  test('means what the same regular expression means', async () => {
    await fc.assert(
      fc.property(textOf('a', 'b', '.', '*'), textOf('a', 'b', '.'), (pattern, text) => {
        const expression = new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`);
        expect(glob(pattern)(text)).toBe(expression.test(text));
      }),
      seeded,
    );
  });

  test('with many stars gives its answer where backtracking never would', () => {
    expect(glob(`${'*a'.repeat(200)}*b*`)('a'.repeat(5000))).toBe(false);
  });

  test.each(['credentials', 'configMaps', 'imagePullSecrets', 'workspace', 'skills'] as const)(
    'never grants %s that Remit made',
    (kind) => {
      const { matcher } = KINDS[kind];
      expect(matcher(['*', 'dyn-*'], 'grant').covers('dyn-task-a13f92')).toBe(false);
      expect(matcher(['*'], 'grant').covers('shared-data-dyn-task-a13f92')).toBe(false);
      expect(matcher(['dyn-task-a13f92'], 'grant').covers('dyn-task-a13f92')).toBe(true);
      expect(matcher(['*'], 'restrict').covers('dyn-task-a13f92')).toBe(true);
    },
  );
});

describe('hosts', () => {
  test.each([
    ['API.GitHub.com.', 'api.github.com'],
    ['api.github.com:443', 'api.github.com'],
    ['db.internal:5432', 'db.internal:5432'],
    ['[2001:DB8:0::1]:8080', '[2001:db8::1]:8080'],
    ['::ffff:10.0.0.1', '10.0.0.1'],
    ['::ffff:a00:1', '10.0.0.1'],
    ...[
      '0x7f.1',
      '2130706433',
      '010.0.0.1',
      '1.2.3',
      'a..b',
      'a.com:0',
      'a.com:70000',
      'https://a.com',
      'a.com/x',
      '*.a.com',
      '10.0.0.0/8',
      'u@a.com',
      'fe80::1%eth0',
      'bücher.de',
      '',
    ].map((text) => [text, undefined]),
  ])('%s is spelt %s', (text = '', canonical) => expect(canonicalHost(text)).toBe(canonical));

  test.each([
    ['api.github.com', 'api.github.com', true, true],
    ['api.github.com', 'api.github.com:8443', false, true],
    ['api.github.com:8443', 'api.github.com', false, false],
    ['api.github.com', 'api.github.com.evil.example', false, false],
    ['*.github.com', 'a.b.github.com', true, true],
    ['*.github.com', 'github.com', false, false],
    ['*.github.com', 'evilgithub.com', false, false],
    ['*', 'example.com:22', false, true],
    ['*:22', 'example.com:22', true, true],
    ['10.0.0.0/8', '10.2.3.4', true, true],
    ['10.0.0.0/8', '11.0.0.1', false, false],
    ['10.0.0.0/8', '10.example.com', false, false],
    ['::ffff:10.0.0.0/104', '10.2.3.4', true, true],
    ['[fd00::/8]:80', '[fd12::1]:80', true, true],
  ])('%s against %s: allows %s, denies %s', (pattern, host, allows, denies) => {
    expect([
      hostMatcher([pattern], 'grant').covers(host),
      hostMatcher([pattern], 'restrict').covers(host),
    ]).toEqual([allows, denies]);
  });

  test.each(['api*.github.com', 'a.*.com', '**', '10.0.0.0/33', '10.*'])('%s is no pattern', (pattern) => {
    expect(parseHostPattern(pattern)).toBeUndefined();
  });

  test('any text is refused, or has one spelling that URLs agree with', async () => {
    await fc.assert(
      fc.property(
        textOf('a', 'B', '1', '0x', '.', '.', ':', '::', '[', ']', '/', '-', '80', 'ffff'),
        (text) => {
          const canonical = canonicalHost(text);
          if (canonical === undefined) return;
          expect(canonicalHost(canonical)).toBe(canonical);
          expect(hostMatcher([text], 'grant').covers(canonical)).toBe(true);
          const { host = '' } = parseHostPattern(text) ?? {};
          if (!host.includes(':')) expect(new URL(`https://${host}`).hostname).toBe(host);
        },
      ),
      seeded,
    );
  });
});

describe('images', () => {
  test.each([
    ['nginx', 'docker.io/library/nginx'],
    ['index.docker.io/nginx:1', 'docker.io/library/nginx:1'],
    ['acme/tool', 'docker.io/acme/tool'],
    ['GHCR.io:443/a/b', 'ghcr.io/a/b'],
    ['localhost:5000/a:v1', 'localhost:5000/a:v1'],
    [`a.io/b:v1@${SHA}`, `a.io/b:v1@${SHA}`],
    ...['', 'a.io/B', 'a.io//b', 'a.io/b/../c', 'a.io./b', 'a:', 'a@sha256:12', 'a b', '*', 'a.io/b\n'].map(
      (text) => [text, undefined],
    ),
  ])('%j is spelt %s', (text = '', canonical) => expect(canonicalImage(text)).toBe(canonical));

  test.each([
    ['*', 'anything.example/at/all:1', true, true],
    ['ghcr.io/example/*', 'ghcr.io/example/a/b:1', true, true],
    ['ghcr.io/example/*', 'ghcr.io/example-evil/a:1', false, false],
    ['ghcr.io/example/*', 'ghcr.io.evil.example/example/a:1', false, false],
    ['*.example.com/*', 'evil.io/a.example.com/b:1', false, false],
    ['nginx', 'docker.io/library/nginx:1', true, true],
    ['nginx*', 'nginxevil/app', false, false],
    ['docker.io/*', 'acme/tool', true, true],
    ['nginx:latest', 'nginx', true, true],
    ['a.io/b', `a.io/b@${SHA}`, true, true],
    ['a.io/b:v1', 'a.io/b:v2', false, false],
    ['a.io/b:v1', `a.io/b:v1@${SHA}`, false, true],
    ['a.io/b@sha256:*', 'a.io/b:v1', false, false],
    [`a.io/b@${SHA}`, `a.io/b:any@${SHA}`, true, true],
  ])('%s against %s: allows %s, denies %s', (pattern, image, allows, denies) => {
    const item = canonicalImage(image) ?? '';
    expect([
      imageMatcher([pattern], 'grant').covers(item),
      imageMatcher([pattern], 'restrict').covers(item),
    ]).toEqual([allows, denies]);
  });

  test('any text is refused, or has one spelling that it covers as a pattern', async () => {
    await fc.assert(
      fc.property(
        textOf('a', 'b1', 'A', '.', '/', '/', ':', '-', '_', 'docker.io', 'localhost', `@${SHA}`),
        (text) => {
          const canonical = canonicalImage(text);
          if (canonical === undefined) return;
          expect(canonicalImage(canonical)).toBe(canonical);
          expect(imageMatcher([text], 'grant').covers(canonical)).toBe(true);
        },
      ),
      seeded,
    );
  });

  test('a near miss of the greatest length is refused without backtracking', () => {
    for (const text of [
      `${'a'.repeat(250)}!`,
      `${'a-'.repeat(120)}./b`,
      `${'a.'.repeat(120)}!/b`,
      `${'a'.repeat(500)}:@`,
    ]) {
      expect([canonicalImage(text), parseImagePattern(`${text}!`)]).toEqual([undefined, undefined]);
    }
  });
});

test('an image pattern that starts with a wildcard must say where the registry ends', () => {
  expect(parseImagePattern('*evil*')).toBeUndefined();
  expect(imageMatcher(['*/*evil*'], 'restrict').covers('ghcr.io/evil/x:1')).toBe(true);
});

describe('quantities', () => {
  test.each<readonly [string, bigint | undefined]>([
    ['500m', 500_000_000n],
    ['1.5Gi', 1_610_612_736_000_000_000n],
    ['2e3', 2_000_000_000_000n],
    ['1E', 10n ** 27n],
    ['.5k', 500_000_000_000n],
    ['0.1n', 1n],
    ...['', '.', 'Gi', '1GB', '1K', '1 Gi', '1e999', '0x10'].map((text) => [text, undefined] as const),
  ])('%j is %s billionths', (text, value) => expect(parseQuantity(text)).toBe(value));

  test('each suffix scales any number as its neighbours do', async () => {
    await fc.assert(
      fc.property(fc.nat(), fc.string(), (n, noise) => {
        expect(parseQuantity(`${n}Mi`)).toBe(parseQuantity(`${n * 1024}Ki`));
        expect(parseQuantity(`${n}M`)).toBe(parseQuantity(`${n}e6`));
        expect(parseQuantity(`${n}000m`)).toBe(BigInt(n) * 10n ** 9n);
        expect(parseQuantity(`${n}?${noise}`)).toBeUndefined();
      }),
      seeded,
    );
  });
});
