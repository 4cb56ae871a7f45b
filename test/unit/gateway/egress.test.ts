import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import type { PolicySpec } from '../../../src/api/policy.ts';
import type { KubeObject } from '../../../src/api/resources.ts';
import { egressOf, targetOf } from '../../../src/gateway/egress.ts';
import { holdingsOf } from '../../../src/scope/holdings.ts';
import { hostMatcher } from '../../../src/scope/hosts.ts';
import { examplesIn } from '../../support/docs.ts';
import {
  EVERYTHING,
  manifestOf,
  namespacePolicy,
  platformPolicy,
  specOf,
  world,
} from '../../support/world.ts';

// Nothing here opens a connection: these are the checks that the proxy makes before it does.

interface Setting {
  /** What each tier allows beside `*`. */
  platform?: string[];
  team?: string[];
  deny?: string[];
  modelUrl?: string;
  clusterRanges?: string[];
}

/** Whether an agent that asked for `host` may be connected to an address of it, at port 443. */
function opener(
  host: string,
  { platform = [], team = [], deny, modelUrl, clusterRanges = [] }: Setting = {},
) {
  const allowing = (egress: string[]): PolicySpec => ({
    allow: [{ ...EVERYTHING, egress: ['*', ...egress] }],
  });
  const { ask } = world(
    platformPolicy({
      ...allowing(platform),
      modelRoutes: modelUrl ? [{ name: 'coder', baseUrl: modelUrl }] : [],
    }),
    namespacePolicy({ ...allowing(team), deny: deny && [{ name: 'no', egress: deny }] }),
  );
  const wish = modelUrl ? { agent: { modelRef: 'coder' } } : { delegation: { requestedEgress: [host] } };
  const holdings = holdingsOf(manifestOf(ask(specOf(wish))));
  const { admits, objection } = egressOf({ holdings, modelUrl }, hostMatcher(clusterRanges, 'restrict'));
  const target = targetOf(host, 443);
  return (address: string) => target !== undefined && admits(target) && !objection(target, address);
}

const PUBLIC = ['93.184.216.34', '2606:2800:220:1::1', '64:ff9b::5db8:d822'];
const CLUSTER = [
  '10.96.0.1',
  '172.20.0.5',
  '192.168.1.1',
  '100.64.0.1',
  '240.0.0.1',
  '127.0.0.1',
  '::1',
  'fd12::1',
];
const SPECIAL = [
  ...['169.254.169.254', 'fe80::1', 'fe80::1%eth0', 'fd00:ec2::254', '100.100.100.200', '168.63.129.16'],
  ...['0.0.0.0', '::', '224.0.0.1', '255.255.255.255', '::a9fe:a9fe', '2002:a9fe:a9fe::', 'nonsense'],
];
const ALL = [...PUBLIC, ...CLUSTER, ...SPECIAL];

const SERVICE = 'tools.team1.svc';

test.each<[string, string, Setting, string[]]>([
  ['* opens only public addresses', 'example.com', {}, PUBLIC],
  ['* does not open a Service', SERVICE, {}, PUBLIC],
  ['a range as wide as * opens no more', 'example.com', { platform: ['0.0.0.0/0', '::/0'] }, PUBLIC],
  ['naming an outside host opens nothing inside', 'example.com', { platform: ['example.com'] }, PUBLIC],
  [
    'a Service that the platform names may be anywhere in the cluster',
    SERVICE,
    { platform: [SERVICE] },
    [...PUBLIC, ...CLUSTER],
  ],
  ['a namespace opens nothing inside', SERVICE, { team: [SERVICE, '10.0.0.0/8'] }, PUBLIC],
  ['a range opens itself', 'example.com', { platform: ['10.0.0.0/8'] }, [...PUBLIC, '10.96.0.1']],
  ['a range at another port opens nothing', 'example.com', { platform: ['10.0.0.0/8:8080'] }, PUBLIC],
  [
    'link-local needs its own range',
    'example.com',
    { platform: ['169.254.0.0/16'] },
    [...PUBLIC, '169.254.169.254'],
  ],
  [
    'a denied range wins',
    SERVICE,
    { platform: [SERVICE, '10.0.0.0/8'], deny: ['0.0.0.0/0', 'fc00::/7'] },
    ['2606:2800:220:1::1', '::1'],
  ],
  [
    'a cluster range is closed though it looks public',
    'example.com',
    { clusterRanges: ['93.184.0.0/16'] },
    ['2606:2800:220:1::1'],
  ],
  [
    'a named Service may be in a cluster range',
    SERVICE,
    { platform: [SERVICE], clusterRanges: ['93.184.0.0/16'] },
    [...PUBLIC, ...CLUSTER],
  ],
  [
    'a model route to a Service names that Service',
    SERVICE,
    { modelUrl: `https://${SERVICE}/v1` },
    [...PUBLIC, ...CLUSTER],
  ],
  [
    'a model route to an outside host opens nothing inside',
    'llm.example.com',
    { modelUrl: 'https://llm.example.com/v1' },
    PUBLIC,
  ],
  ['a model route opens only its own port', 'llm.example.com', { modelUrl: 'http://llm.example.com/v1' }, []],
])('%s', (_, host, setting, open) => {
  expect(ALL.filter(opener(host, setting))).toEqual(open);
});

test('an IPv4 address is judged alike when it is mapped into IPv6 or behind NAT64', async () => {
  const opens = opener('example.com', { platform: ['10.1.0.0/16'], deny: ['8.0.0.0/7'] });
  const first = fc.oneof(fc.constantFrom(8, 10, 127, 169), fc.nat(255));
  const second = fc.oneof(fc.constantFrom(1, 254), fc.nat(255));
  await fc.assert(
    fc.property(first, second, fc.nat(255), (a, b, c) => {
      const address = `${a}.${b}.0.${c}`;
      const inside = `${(a * 256 + b).toString(16)}:${c.toString(16)}`;
      expect([opens(`::ffff:${address}`), opens(`64:ff9b::${inside}`)]).toEqual([
        opens(address),
        opens(address),
      ]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a target has one spelling, and one that resolvers read in their own way has none', () => {
  const item = (host: string, port = 443) => targetOf(host, port)?.item;
  expect([
    item('API.Example.com.'),
    item('example.com', 80),
    item('[::ffff:7f00:1]'),
    item('[::1]', 80),
  ]).toEqual(['api.example.com', 'example.com:80', '127.0.0.1', '[::1]:80']);
  expect(
    ['0x7f.1', '2130706433', '127.1', '0177.0.0.1', '*.example.com', 'a%2eb'].map((host) => item(host)),
  ).toEqual(Array(6).fill(undefined));
});

test("the manual's policy opens what its comments say", async () => {
  const [policy = ''] = await examplesIn('docs/enforcement.md', 'yaml');
  const requestedEgress = ['example.com', 'search.tools.svc:8000'];
  const answer = world(parse(policy) as KubeObject).ask(specOf({ delegation: { requestedEgress } }));
  const { objection } = egressOf({ holdings: holdingsOf(manifestOf(answer)) }, hostMatcher([], 'restrict'));
  const open = (item: string, port: number) =>
    ['93.184.216.34', '10.96.0.9', '10.20.1.1', '10.20.9.1'].filter(
      (address) => !objection({ item, port }, address),
    );
  expect(open('example.com', 443)).toEqual(['93.184.216.34', '10.20.1.1']);
  expect(open('search.tools.svc:8000', 8000)).toEqual(['93.184.216.34', '10.96.0.9', '10.20.1.1']);
});
