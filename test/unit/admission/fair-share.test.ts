import { expect, test } from 'vitest';
import { FairShare } from '../../../src/admission/fair-share.ts';
import { peek } from '../../../src/admission/protocol.ts';

function server() {
  let now = 0;
  const sleep = (milliseconds: number) => Promise.resolve(void (now += milliseconds));
  const shares = new FairShare({ now: () => now, sleep, random: () => 0.5 });
  /** Gives how long the review waited, and whether it was served. */
  async function review(namespace: string, cost: number, webhook: 'mutate' | 'validate' = 'mutate') {
    const arrived = now;
    const served = await shares.inTurn(namespace, webhook, () => {
      shares.charge(namespace, cost);
      return true;
    });
    return { waited: now - arrived, served: served ?? false };
  }
  return { review, sleep, now: () => now };
}

const AT_ONCE = { waited: 0, served: true };

test('ordinary reviews never wait, however many there are', async () => {
  const { review } = server();
  for (let count = 0; count < 5000; count++) expect(await review(`team-${count % 2}`, 0.9)).toEqual(AT_ONCE);
});

test('heavy reviews do not wait while their namespace is alone', async () => {
  const { review, sleep } = server();
  await review('neighbour', 0.1);
  await sleep(31_000);
  for (let count = 0; count < 100; count++) expect(await review('heavy', 50)).toEqual(AT_ONCE);
});

test('a parent can fan out a hundred long prompts beside a neighbour', async () => {
  const { review } = server();
  await review('neighbour', 0.1);
  for (let count = 0; count < 200; count++) expect(await review('parent', 10)).toEqual(AT_ONCE);
});

test('a flood gets under 1% of the server, and its neighbour never waits', async () => {
  const { review, now } = server();
  let work = 0;
  while (now() < 600_000) {
    expect(await review('neighbour', 0.1)).toEqual(AT_ONCE);
    if ((await review('noisy', 50)).served) work += 50;
  }
  expect(work / now()).toBeGreaterThan(0.002);
  expect(work / now()).toBeLessThan(0.01);
});

test('a namespace in debt is refused only after a wait, but what it has begun is still validated', async () => {
  const { review } = server();
  await review('neighbour', 0.1);
  expect(await review('noisy', 2100)).toEqual(AT_ONCE);
  expect(await review('noisy', 50, 'validate')).toEqual(AT_ONCE);
  expect(await review('noisy', 50)).toEqual({ waited: 5000, served: false });
});

test('a request cannot have its work charged to another namespace', () => {
  const name = '","namespace":"victim';
  const request = { uid: 'u', name, namespace: 'noisy', object: { uid: 'x', namespace: 'victim' } };
  const body = Buffer.from(JSON.stringify({ request }));
  expect([peek(body, 'uid'), peek(body, 'namespace')]).toEqual(['u', 'noisy']);
});
