// npm run bench [-- NAME…]. It exits with 1 if a goal is missed, and with 2 if an answer is wrong.
import { availableParallelism, cpus, loadavg } from 'node:os';
import { format, isMet, type Measure } from './harness/measure.ts';
import { Stage } from './harness/stage.ts';

const MEASURES = [
  'webhook',
  'api-server',
  'scale',
  'limits',
  'neighbour',
  'burst',
  'gateway',
  'commands',
  'audit',
  'cel',
  'job',
];

const wanted = process.argv.slice(2);
const unknown = wanted.find((name) => !MEASURES.includes(name));
if (unknown !== undefined || process.platform !== 'linux') {
  console.error(`Usage, on Linux: npm run bench [-- NAME…], with names from: ${MEASURES.join(', ')}`);
  process.exit(2);
}

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model ?? 'an unknown CPU'}`;
console.log(`Node ${process.versions.node}, ${machine}, load average ${loadavg()[0] ?? 0}`);

async function run(name: string): Promise<void> {
  console.log(`\n${name}`);
  const stage = new Stage();
  try {
    const { measure } = (await import(`./${name}.ts`)) as { measure: Measure };
    for await (const row of measure(stage)) {
      console.log(`  ${format(row)}`);
      if (!isMet(row)) process.exitCode ??= 1;
    }
  } catch (error) {
    console.error(error);
    process.exitCode = 2;
  } finally {
    await stage.clear();
  }
}

for (const name of wanted.length > 0 ? wanted : MEASURES) await run(name);
