// Ten times the policies, or ten times the request, may cost ten times as much.
import { platformPolicies } from '../src/api/resources.ts';
import type { TestCluster } from '../test/support/cluster.ts';
import { type Measure, ratio } from './harness/measure.ts';
import { createAll } from './harness/reviews.ts';
import { interleave, range } from './harness/rounds.ts';
import { BASELINE, largeSample, type Sample, sample } from './harness/samples.ts';
import { webhookOf } from './harness/stage.ts';

export const measure: Measure = async function* (stage) {
  const withBaselines = (count: number) =>
    stage.cluster(['team'], {
      async seed({ admin }) {
        for (const index of range(count - 1))
          await admin.create(platformPolicies, { ...BASELINE, metadata: { name: `copy-${index}` } });
      },
    });
  const [ten, hundred] = await Promise.all([withBaselines(10), withBaselines(100)]);
  const round = (cluster: TestCluster, count: number, make: () => Sample) => () =>
    createAll(webhookOf(cluster), range(count).map(make), 2);

  const policies = await interleave(
    { rounds: 5, warmUp: 5 },
    { ten: round(ten, 300, () => sample('team')), hundred: round(hundred, 100, () => sample('team')) },
  );
  const linear = { atMost: 10 };
  yield ratio(
    'CPU per create under 100 platform policies, to 10',
    policies.hundred.cpu,
    policies.ten.cpu,
    'µs',
    linear,
  );

  const { tenth, full, both } = await interleave(
    { rounds: 5, warmUp: 2 },
    {
      tenth: round(ten, 50, () => largeSample('team', 0.1)),
      full: round(ten, 10, () => largeSample('team')),
      both: round(hundred, 3, () => largeSample('team')),
    },
  );
  yield ratio('CPU for a request at the size limits, to a tenth of it', full.cpu, tenth.cpu, 'µs', linear);
  yield ratio('CPU for that request under 100 policies, to 10', both.cpu, full.cpu, 'µs', linear);
};
