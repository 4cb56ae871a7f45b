import { expect, test } from 'vitest';
import type { StoredRequest } from '../../../src/api/request.ts';
import { Memories } from '../../../src/reconciler/memory.ts';
import type { Run } from '../../../src/reconciler/run.ts';

test.each<[string, boolean, Partial<Run>, string?]>([
  ['that is only probing', false, { purpose: 'probe', reachable: true }],
  ['that is storing Invoking', true, { purpose: 'probe', reachable: true, sending: true }],
  ['whose task has no id', true, {}],
  ['whose task has an id that is not stored yet', true, { taskId: 'a' }],
  ['whose task has a newer id than is stored', true, { taskId: 'b' }, 'a'],
  ["whose task's id is stored", false, { taskId: 'a' }, 'a'],
  ['that has resumed a stored task', false, {}, 'a'],
])('a leader %s must go on: %s', (_, holds, run, stored) => {
  const memories = new Memories();
  const memory = memories.of({ metadata: { uid: 'u' } } as StoredRequest);
  memory.run = { purpose: 'task', life: '', stop: () => undefined, ...run };
  expect(memories.holdsTask(() => stored)).toBe(holds);
});
