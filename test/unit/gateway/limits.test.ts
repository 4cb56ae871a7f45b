import { expect, test, vi } from 'vitest';
import { Capacity, RateLimit } from '../../../src/gateway/limits.ts';
import { REMIT } from '../../support/cluster.ts';
import { run } from '../../support/run.ts';

test('a rate limit allows a burst of twenty seconds, and refills to no more than that', ({
  onTestFinished,
}) => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const limit = new RateLimit(2, 'calls');
  function allowed(key: string): number {
    try {
      limit.spend(key);
    } catch {
      return 0;
    }
    return 1 + allowed(key);
  }
  expect([allowed('one'), allowed('two')]).toEqual([40, 40]);
  vi.advanceTimersByTime(3000);
  expect(allowed('one')).toBe(6);
  vi.advanceTimersByTime(3_600_000);
  expect(allowed('one')).toBe(40);
});

test('one caller cannot fill a capacity, and room comes back', () => {
  const room = new Capacity({ total: 3, each: 2 });
  const release = room.take('one', 2);
  expect([room.take('one'), room.take('two', 2)]).toEqual([undefined, undefined]);
  release?.();
  expect(room.take('two', 2)).toBeDefined();
});

test.each([
  ['--tls-cert=tls.crt', '--tls-cert and --tls-key go together'],
  ['--oidc-issuer=http://127.0.0.1:1', "must not be the gateway's own"],
  ['--oidc-jwks-url=http://127.0.0.1:1/keys', 'needs --oidc-issuer'],
  ['--dns-server=dns.example.com', 'Expected an IP address'],
  ['--cluster-range=*.svc', 'Expected a CIDR'],
])('the gateway does not start with %s', async (flag, message) => {
  const args = [REMIT, 'gateway', '--token-keys=keys.json', '--issuer=http://127.0.0.1:1', flag];
  await expect(run(process.execPath, args)).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});
