import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { LABEL } from '../../src/api/names.ts';
import type { PolicySpec } from '../../src/api/policy.ts';
import { type KubeObject, pods, projects, serviceAccounts } from '../../src/api/resources.ts';
import { until } from '../../src/dev/until.ts';
import type { Report } from '../../src/gateway/report.ts';
import { serveHttp } from '../support/loopback.ts';
import { ALLOW_EVERYTHING, image, NODE_IP, pinnedImage, SMALL, useNode } from '../support/node.ts';
import { ROOT } from '../support/run.ts';

const node = useNode();

const PARENT = 'research-orchestrator';

/** A team whose orchestrator may pass on these hosts and `web.search`, and holds one capability more. */
function team(egress: string[] = []): Promise<string> {
  const pool = { capabilities: ['web.search'], egress };
  const holds = { ...pool, capabilities: ['web.search', 'billing.refund'] };
  const policy: PolicySpec = {
    allow: [{ ...ALLOW_EVERYTHING, egress }],
    spawns: [{ name: 'research', parents: [PARENT], holds, pool, approval: { count: 0 } }],
  };
  return node.team({ platform: policy, team: policy });
}

/** Runs the example parent's pod with this input for spawn_subagent, and gives the outcomes that it printed. */
async function parentSpawns(namespace: string, input: object): Promise<Report[]> {
  const manifests = parseAllDocuments(await readFile(join(ROOT, 'examples/parent/pod.yaml'), 'utf8'));
  const [account, pod] = manifests.map((each) => each.toJS() as { spec: { containers: [object] } });
  Object.assign(pod?.spec.containers[0] ?? {}, { image: image('parent'), args: [JSON.stringify(input)] });
  const metadata = { namespace, name: PARENT };
  await node.admin.create(serviceAccounts, { ...account, metadata });
  await until('the account to be known', () => node.admin.create(pods, { ...pod, metadata }));

  const phase = await until('the parent to end', async () => {
    const found = await node.admin.get<KubeObject & { status: { phase: string } }>(pods, metadata);
    return ['Succeeded', 'Failed'].find((each) => each === found?.status.phase);
  });
  const { stdout } = await node.kubectl(['logs', '-n', namespace, PARENT]);
  expect(phase, stdout).toBe('Succeeded');
  return stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as Report);
}

describe.concurrent('a parent in a pod with no Kubernetes rights', () => {
  test('spawns a Job with a narrower scope, and gets its result', async () => {
    const namespace = await team();
    const script = `
      cat $REMIT_TASK_DIR/prompt; echo
      wget -qO- -Y off --post-data audience=any --header "Authorization: Bearer $(cat $REMIT_TOKEN_FILE)" \\
        $REMIT_GATEWAY_URL/token | grep -o '"scope":.*"'`;
    const outcomes = await parentSpawns(namespace, {
      task: { prompt: 'Say what you hold.' },
      agent: {
        workloadType: 'job',
        image: image('busybox'),
        command: ['sh', '-c', script],
        resources: SMALL,
      },
      delegation: { requestedCapabilities: ['web.search', 'billing.refund'] },
    });
    expect(outcomes).toMatchObject([
      {
        phase: 'Completed',
        result: { content: expect.stringMatching(/^Say what you hold.\n"scope":"web.search"\s*$/) },
        dropped: [{ item: 'billing.refund', by: 'parent' }],
        generatedAgentRef: { namespace, workloadType: 'job' },
      },
    ]);
    const as = `--as=system:serviceaccount:${namespace}:${PARENT}`;
    expect((await node.kubectl(['auth', 'can-i', 'create', 'jobs', '-n', namespace, as])).stdout).toMatch(
      /^no/,
    );
  });

  test('learns which host its child lacked, and asks again with it', async () => {
    const library = await serveHttp((_, response) => response.end('Pods are groups of containers.'), NODE_IP);
    const page = `${library.url}/pods`;

    const tools = await node.namespace();
    const toolHost = `search.${tools}.svc:8000`;
    const overrides = JSON.stringify({ spec: { terminationGracePeriodSeconds: 0 } });
    await until('the tool server to be made', async () => {
      const flags = [
        `--image=${image('tool-server')}`,
        '--port=8000',
        '--expose',
        `--overrides=${overrides}`,
      ];
      const made = await node.kubectl([
        'run',
        'search',
        '-n',
        tools,
        ...flags,
        '--env=HOST=0.0.0.0',
        `--env=PAGES=${page}`,
      ]);
      return made.status === 0;
    });
    const libraryHost = `${NODE_IP}:${library.port}`;
    const [namespace] = await Promise.all([
      team([toolHost, libraryHost]),
      until('the tool server', () =>
        fetch(`http://search.${tools}.svc.cluster.local:8000/`, { signal: AbortSignal.timeout(2000) }),
      ),
    ]);

    const outcomes = await parentSpawns(namespace, {
      task: { prompt: 'pods', context: { inline: { searchUrl: `http://${toolHost}/` } } },
      agent: { workloadType: 'job', image: image('researcher'), resources: SMALL },
      delegation: { requestedCapabilities: ['web.search'], requestedEgress: [toolHost] },
    });
    expect(outcomes).toMatchObject([
      { phase: 'Failed', reason: 'MissingCapability', observedMissingCapabilities: [libraryHost] },
      { phase: 'Completed', result: { summary: `Read ${page}.`, content: 'Pods are groups of containers.' } },
    ]);
    const { stdout } = await node.kubectl(['logs', '-n', tools, 'search']);
    expect(
      stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line) as unknown),
    ).toMatchObject(
      outcomes.map(({ generatedAgentRef }) => ({
        for: `agent:${namespace}/${PARENT}`,
        by: { sub: `agent:${namespace}/${generatedAgentRef?.name ?? ''}` },
      })),
    );
    await node.kubectl(['delete', 'namespace', tools, '--wait=false']);
  });

  test("launches its project's environment, which runs in its own namespace and stays in the history", async () => {
    const namespace = await team();
    const script = 'echo "$REMIT_AGENT in $REMIT_NAMESPACE: $(cat $REMIT_TASK_DIR/prompt)"';
    const reindex = {
      name: 'reindex',
      agent: 'indexer',
      image: pinnedImage('busybox'),
      command: ['sh', '-c', script],
      resources: { ...SMALL, limits: { cpu: '500m', memory: '64Mi' } },
      timeoutSeconds: 150,
    };
    await node.admin.create(projects, {
      metadata: { name: namespace },
      spec: {
        organization: 'acme',
        members: [{ namespace, name: PARENT }],
        catalogs: [{ name: 'core', revision: 'a'.repeat(40), agents: ['indexer'] }],
        environments: [reindex],
      },
    });

    const outcomes = await parentSpawns(namespace, {
      environment: `acme/${namespace}/reindex`,
      task: { prompt: 'All.' },
    });
    await node.admin.delete(projects, { name: namespace });
    expect(outcomes).toMatchObject([
      { phase: 'Completed', result: { content: expect.stringContaining(`indexer in ${namespace}: All.`) } },
    ]);
    const history = await node.kubectl(['get', 'dar', '-n', namespace, '-l', `${LABEL.environment}=reindex`]);
    expect(history.stdout).toMatch(
      new RegExp(`${outcomes[0]?.requestName ?? ''} +Completed .* \\d+m?\\d*s `),
    );
  });
});
