import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { recap } from './test/support/recap.ts';

const onNode = {
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 90_000, interval: 200 } },
};

/** These exist only inside the test node, where `npm run test:node` runs them. */
const nodeProjects = [
  { test: { ...onNode, name: 'node', include: ['test/node/*.test.ts'] } },
  {
    // They restart and reinstall Remit, so they run last, one file at a time.
    test: {
      ...onNode,
      name: 'node-disruptive',
      include: ['test/node/disruptive/*.test.ts'],
      fileParallelism: false,
      sequence: { groupOrder: 1 },
    },
  },
];

export default defineConfig({
  test: {
    globalSetup: 'test/support/bundle.ts',
    ...(process.env.REMIT_RECAP && { reporters: ['default', recap(process.env.REMIT_RECAP)] }),
    // The default leaves a core idle, and these tests spend much of their time waiting.
    maxWorkers: availableParallelism(),
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000, isolate: false } },
      {
        test: {
          name: 'cluster',
          include: ['test/cluster/**/*.test.ts'],
          testTimeout: 90_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 45_000, interval: 100 } },
        },
      },
      ...(process.env.REMIT_NODE ? nodeProjects : []),
    ],
  },
});
