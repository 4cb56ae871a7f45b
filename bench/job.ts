// A trivial Job with a real pod, from create to result. The test node needs root, and has a network of its own.
import { prepareHost, UnfitHost } from '../test/support/node/host.ts';
import { ROOT, run } from '../test/support/run.ts';
import { type Measure, ratio } from './harness/measure.ts';

export const measure: Measure = async function* () {
  try {
    await prepareHost(console.log);
  } catch (error) {
    if (!(error instanceof UnfitHost)) throw error;
    console.log(`  Not measured. ${error.message}`);
    return;
  }
  const output = await run(
    process.execPath,
    ['scripts/node.ts', 'run', process.execPath, 'bench/harness/on-node.ts'],
    { cwd: ROOT },
  );
  const { remit, kubectl, pod } = JSON.parse(output.slice(output.lastIndexOf('\n{') + 1)) as Record<
    'remit' | 'kubectl' | 'pod',
    { ms: number }
  >;
  yield ratio("A Job's result, to kubectl create job, wait and logs", remit.ms, kubectl.ms, 'ms', {
    atMost: 0.5,
  });
  yield ratio("The same, to a bare pod's exit and log", remit.ms, pod.ms, 'ms');
};
