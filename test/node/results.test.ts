import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { serviceAccountUser } from '../../src/api/names.ts';
import type { RequestSpec, StoredRequest } from '../../src/api/request.ts';
import { configMaps, type KubeObject, pods, secrets } from '../../src/api/resources.ts';
import type { Phase } from '../../src/api/status.ts';
import { KEPT_BYTES } from '../../src/invoke/answer.ts';
import { image, shellTask, useNode } from '../support/node.ts';
import { createWorkspace, playSandboxController, testAgent } from '../support/node/workloads.ts';

const node = useNode();
const spawns = [
  {
    name: 'checked',
    parents: ['orchestrator'],
    resultSchema: { type: 'object', required: ['summary'] },
    approval: { count: 0 },
    maxCreationsPerSession: 10,
  },
];
const namespace = await node.team({ platform: { spawns }, team: { spawns } });

async function ended(phase: Phase, spec: RequestSpec, options?: Parameters<typeof node.submit>[2]) {
  const request = await node.submit(namespace, spec, options);
  if (spec.agent?.workloadType === 'sandbox') await playSandboxController(node, request);
  return (await node.waitFor(request, phase)).status ?? {};
}

async function artifactOf({ artifactRef }: NonNullable<StoredRequest['status']>): Promise<string> {
  const { kind, name = '', key = '' } = artifactRef ?? {};
  const resource = kind === 'Secret' ? secrets : configMaps;
  const holder = await node.admin.get<{ data: Record<string, string> }>(resource, { namespace, name });
  return Buffer.from(holder?.data[key] ?? '', kind === 'Secret' ? 'base64' : 'utf8').toString();
}

const resultLine = (remit: object) => `echo '${JSON.stringify({ remit })}'`;
const megabytes = (count: number) => `echo start; head -c ${count}000000 /dev/zero | tr '\\0' x; echo`;

describe.concurrent('a result', () => {
  test('is structured by its last line, even if a warning follows', async () => {
    const script = `echo working; ${resultLine({ summary: '2 findings', content: { count: 2 } })}; echo warning >&2`;
    const { result, artifactRef } = await ended('Completed', shellTask(script));
    expect(result).toEqual({ summary: '2 findings', content: '{"count":2}', truncated: false });
    expect(artifactRef).toBeUndefined();
  });

  test('over the limit is cut between characters, and whole in a ConfigMap', async () => {
    const status = await ended('Completed', {
      ...shellTask('echo 🌍🌍🌍🌍'),
      execution: { resultSizeLimitBytes: 10 },
    });
    expect(status).toMatchObject({
      result: { content: '🌍🌍', truncated: true },
      artifactRef: { kind: 'ConfigMap' },
    });
    expect(await artifactOf(status)).toBe('🌍🌍🌍🌍');
  });

  test('that is sensitive is in a Secret and nowhere else, also when the task fails', async () => {
    const script = (exit: number) => `rev "$REMIT_TASK_DIR/prompt"; exit ${exit}`;
    const sensitive = (exit: number): RequestSpec => ({
      ...shellTask(script(exit)),
      task: { prompt: 'laitnedifnoc\n' },
      execution: { sensitive: true },
      cleanup: { policy: 'retain' },
    });
    const [done] = await Promise.all([ended('Completed', sensitive(0)), ended('Failed', sensitive(1))]);
    expect(done.artifactRef?.kind).toBe('Secret');
    expect(await artifactOf(done)).toBe('confidential');
    const { stdout } = await node.kubectl([
      '-n',
      namespace,
      'get',
      'dar,events,configmaps,jobs,pods',
      '-o',
      'json',
    ]);
    expect(stdout).toContain(done.artifactRef?.name);
    expect(stdout.includes('confidential')).toBe(false);
  });

  test('with invalid UTF-8 is stored as text', async () => {
    const { result } = await ended('Completed', shellTask(String.raw`printf 'a\377b\0c'`));
    expect(result).toMatchObject({ content: 'a\ufffdb\0c', truncated: false });
  });

  const huge = `${megabytes(100)}; ${resultLine({ summary: 'the end' })}`;
  const resources = { requests: { cpu: '5m', memory: '32Mi' }, limits: { cpu: '2' } };

  async function endsOf(status: NonNullable<StoredRequest['status']>) {
    const { summary, truncated } = status.result ?? {};
    const artifact = await artifactOf(status);
    return { start: artifact.slice(0, 8), kept: artifact.length, summary, truncated };
  }
  const bothEnds = { start: 'start\nxx', kept: KEPT_BYTES, summary: 'the end', truncated: true };

  test('of 100 MB from a job keeps its start and its last line, though the log is rotated', async () => {
    // The wait at the end outlasts the kubelet's next look at the log, which it then replaces with an empty one.
    const spec = shellTask(`until [ -e /shared/go ]; do sleep 0.2; done; ${huge}; sleep 12`);
    const request = await node.submit(namespace, { ...spec, agent: { ...spec.agent, resources } });
    const running = await node.waitFor(request, ({ status }) => status?.execution?.phase === 'Running');
    const job = `job/${running.status?.generatedAgent?.name ?? ''}`;
    await node.kubectl(['-n', namespace, 'exec', job, '--', 'touch', '/shared/go']);
    expect(await endsOf((await node.waitFor(request, 'Completed')).status ?? {})).toEqual(bothEnds);
  });

  test('of 100 MB from a sandbox keeps its start and its last line', async () => {
    const agent: RequestSpec['agent'] = {
      workloadType: 'sandbox',
      protocol: 'exec',
      image: { containerImage: image('pause') },
      execCommand: ['sh', '-c', huge],
      resources,
    };
    expect(await endsOf(await ended('Completed', { ...shellTask(''), agent }))).toEqual(bothEnds);
  });

  test('can be a file that the agent wrote to its workspace', async () => {
    const folder = await createWorkspace(node, namespace, 'reports');
    const script = `echo findings > /workspace/report.md; ${resultLine({ path: '/workspace/report.md' })}`;
    const delegation = { workspace: 'reports', workspaceAccess: 'readWrite' } as const;
    const { artifactRef } = await ended('Completed', { ...shellTask(script), delegation });
    expect(artifactRef).toEqual({ kind: 'PVC', name: 'reports', key: 'report.md' });
    expect(await readFile(join(folder, 'report.md'), 'utf8')).toBe('findings\n');
  });

  test('names the capabilities that the agent lacked', async () => {
    const script = `${resultLine({ missingCapabilities: ['github.contents.read'] })}; exit 1`;
    expect(await ended('Failed', shellTask(script))).toMatchObject({
      reason: 'MissingCapability',
      observedMissingCapabilities: ['github.contents.read'],
    });
  });
});

describe.concurrent("a result that misses its parent's schema", () => {
  const by = node.as(serviceAccountUser(namespace, 'orchestrator'));

  test.each(['a2a-1.0', 'acp'] as const)('is repaired in a further turn over %s', async (dialect) => {
    const spec = { mode: 'subagent', task: { prompt: 'repair 2' }, agent: testAgent(dialect) } as const;
    expect((await ended('Completed', spec, { by })).result?.content).toBe('{"turn":2,"summary":"repaired"}');
  });

  test('fails the request when the agent never gets it right', async () => {
    const spec = { mode: 'subagent', task: { prompt: 'repair 1000' }, agent: testAgent('a2a-0.3') } as const;
    expect((await ended('Failed', spec, { by })).message).toContain("required property 'summary'");
  });

  test('fails a job, which was shown the schema', async () => {
    const status = await ended('Failed', shellTask('cat "$REMIT_TASK_DIR/result-schemas.json"'), { by });
    expect(status.message).toContain('must be object');
    expect(JSON.parse(status.result?.content ?? '')).toContainEqual(spawns[0]?.resultSchema);
  });
});

describe.concurrent('a failed job', () => {
  const podsOf = ({ generatedAgent }: NonNullable<StoredRequest['status']>): Promise<KubeObject[]> =>
    node.admin.list({ resource: pods, namespace, labelSelector: `job-name=${generatedAgent?.name ?? ''}` });

  test.each([0, 1])('with %i retries starts that many times more', async (retries) => {
    const status = await ended('Failed', {
      ...shellTask('exit 1'),
      execution: { retries },
      cleanup: { policy: 'retain' },
    });
    expect(status.execution?.attempts).toBe(retries + 1);
    expect(await podsOf(status)).toHaveLength(retries + 1);
  });
});
