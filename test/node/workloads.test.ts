import { once } from 'node:events';
import { chmod, mkdir, mkdtemp, readdir, readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { RequestSpec, StoredRequest } from '../../src/api/request.ts';
import { configMaps, pods, requests, secrets } from '../../src/api/resources.ts';
import { until } from '../../src/dev/until.ts';
import { runA2a } from '../../src/invoke/a2a.ts';
import { ALLOW_EVERYTHING, image, NODE_IP, shellTask, useNode } from '../support/node.ts';
import { stateFile } from '../support/node/layout.ts';
import {
  createWorkspace,
  type Dialect,
  playSandboxController,
  provideVolume,
  testAgent,
} from '../support/node/workloads.ts';
import { run } from '../support/run.ts';

const node = useNode();
const shared = await node.team();

/** A zip file that holds `top/SKILL.md`. */
const ZIPPED_SKILL =
  'UEsDBBQAAAAAAAAAIQDQLugxCQAAAAkAAAAMAAAAdG9wL1NLSUxMLm1kIyBaaXBwZWQKUEsBAhQDFAAAAAAAAAAhANAu6DEJAAAACQAAAAwAAAAAAAAAAAAAAKSBAAAAAHRvcC9TS0lMTC5tZFBLBQYAAAAAAQABADoAAAAzAAAAAAA=';

async function answerTo(namespace: string, spec: RequestSpec): Promise<string | undefined> {
  const request = await node.submit(namespace, spec);
  if (spec.agent?.workloadType === 'sandbox') await playSandboxController(node, request);
  return (await node.waitFor(request, 'Completed')).status?.result?.content;
}

describe.concurrent('a task is answered', () => {
  test.each<['deployment' | 'job' | 'sandbox', Dialect]>([
    ['deployment', 'a2a-0.3'],
    ['deployment', 'acp'],
    ['job', 'a2a-1.0'],
    ['sandbox', 'a2a-1.0'],
    ['sandbox', 'acp'],
  ])('by a %s over %s, which then stops', async (workloadType, dialect) => {
    const namespace = await node.team();
    const task = { prompt: 'attachment', context: { inline: { pr: 42 } } };
    const agent = { ...testAgent(dialect), workloadType };
    expect(await answerTo(namespace, { mode: 'subagent', task, agent })).toBe('{"context":{"pr":42}}');
    await until(
      'its pod to go',
      async () => (await node.admin.list({ resource: pods, namespace })).length === 0,
    );
  });

  const script = 'cd "$REMIT_TASK_DIR" && cat prompt context.json state.json';
  const task = { prompt: 'Costs $(PORT) or $$5?\n', context: { inline: { pr: 42 } } };

  test('by a job over exec', async () => {
    expect(await answerTo(shared, { ...shellTask(script), task })).toBe(`${task.prompt}{"pr":42}{}`);
  });

  test('by a sandbox over exec, from standard output alone', async () => {
    const agent: RequestSpec['agent'] = {
      workloadType: 'sandbox',
      protocol: 'exec',
      image: { containerImage: image('pause') },
      execCommand: ['sh', '-c', `echo noise >&2; ${script}`],
    };
    expect(await answerTo(shared, { mode: 'subagent', task, agent })).toBe(`${task.prompt}{"pr":42}{}`);
  });
});

describe.concurrent('the pod', () => {
  test('runs an image built for root as another user, with a token for the gateway alone', async () => {
    const script = 'id -u; ls /var/run/secrets 2>/dev/null; cut -d. -f2 "$REMIT_TOKEN_FILE"';
    const [user, claims = '', ...rest] = (await answerTo(shared, shellTask(script)))?.split('\n') ?? [];
    expect([user, rest]).toEqual(['1001', []]);
    expect(JSON.parse(Buffer.from(claims, 'base64url').toString())).toMatchObject({
      aud: ['remit'],
      sub: expect.stringContaining(`:${shared}:dyn-`),
    });
  });

  test('has the admitted credential, and no trace of the dropped one', async () => {
    const namespace = await node.team({
      team: { allow: [{ ...ALLOW_EVERYTHING, credentials: ['reader'] }] },
    });
    for (const name of ['reader', 'admin']) {
      await node.admin.create(secrets, {
        metadata: { namespace, name },
        stringData: { token: `${name}-value` },
      });
    }
    const script =
      "ls /var/run/remit/credentials; { env; find /var/run/ -type f -exec cat {} +; } | grep -o '[ra][a-z]*-value'";
    const delegation = { requestedCredentials: ['reader', 'admin'] };
    expect(await answerTo(namespace, { ...shellTask(script), delegation })).toBe('reader\nreader-value');
  });

  test('reads a read-only workspace and cannot write to it, though its folder is open to all', async () => {
    const folder = await createWorkspace(node, shared, 'notes');
    await chmod(folder, 0o777);
    await writeFile(join(folder, 'a.txt'), 'Hello.\n');
    const spec = shellTask('cat /workspace/a.txt; touch /workspace/b.txt 2>&1 || true');
    expect(
      await answerTo(shared, { ...spec, delegation: { workspace: 'notes', workspaceAccess: 'readOnly' } }),
    ).toBe('Hello.\ntouch: /workspace/b.txt: Read-only file system');
    expect(await readdir(folder)).toEqual(['a.txt']);
  });

  test('writes to storage of its own', async () => {
    const materialization = { persistentStorage: { enabled: true } };
    const request = await node.submit(shared, { ...shellTask('echo kept > /shared/a.txt'), materialization });
    const { status } = await node.waitFor(request, ({ status }) => status?.generatedAgent !== undefined);
    const folder = await provideVolume(node, { namespace: shared, name: status?.generatedAgent?.name ?? '' });
    await node.waitFor(request, 'Completed');
    expect(await readFile(join(folder, 'a.txt'), 'utf8')).toBe('kept\n');
  });

  test('has its skills, its model, its context and its own variables', async () => {
    const route = {
      name: 'coder',
      baseUrl: 'https://llm.example.com/v1',
      model: 'coder-1',
      apiKeySecret: { name: 'llm', key: 'key' },
    };
    const namespace = await node.team({ platform: { modelRoutes: [route] } });
    await node.admin.create(secrets, { metadata: { namespace, name: 'llm' }, stringData: { key: 'sesame' } });
    await node.admin.create(configMaps, {
      metadata: { namespace, name: 'diff' },
      data: { 'pr.diff': '+ one\n' },
    });
    await node.admin.create(configMaps, {
      metadata: { namespace, name: 'review', labels: { 'rossoctl.io/type': 'skill' } },
      data: { 'SKILL.md': '# Review\n' },
    });
    const script =
      'cat "$SKILL_FOLDERS/SKILL.md" "$REMIT_CONTEXT_DIR/diff/pr.diff"; echo $LLM_API_BASE $LLM_MODEL $LLM_API_KEY; echo "$MINE" "$0"';
    const answer = await answerTo(namespace, {
      mode: 'subagent',
      task: { prompt: 'Review.', context: { configMapRefs: [{ name: 'diff' }] } },
      agent: {
        ...shellTask(script).agent,
        args: ['$(HTTPS_PROXY)'],
        skills: ['review'],
        modelRef: 'coder',
        envVars: [
          { name: 'LLM_MODEL', value: 'another' },
          { name: 'MINE', value: '$(LLM_API_KEY)' },
        ],
      },
    });
    expect(answer?.split('\n')).toEqual([
      '# Review',
      '+ one',
      'https://llm.example.com/v1 coder-1 sesame',
      '$(LLM_API_KEY) $(HTTPS_PROXY)',
    ]);
  });

  test('has external skills, which come through the proxy', async ({ onTestFinished }) => {
    const source = await mkdtemp(stateFile('skill-'));
    await mkdir(join(source, 'top'));
    await writeFile(join(source, 'top/SKILL.md'), '# Remote\n');
    await run('tar', ['-C', join(source, 'top'), '-czf', join(source, 'generic'), '.']);
    const archives: Record<string, Buffer> = {
      '/generic.tar.gz': await readFile(join(source, 'generic')),
      '/skills/zipped/export-anthropic': Buffer.from(ZIPPED_SKILL, 'base64'),
    };
    const registry = createServer(({ url = '' }, response) => response.end(archives[url]));
    await once(registry.listen(0, NODE_IP), 'listening');
    onTestFinished(() => void registry.close());
    const host = `${NODE_IP}:${(registry.address() as AddressInfo).port}`;

    const allow = [
      { ...ALLOW_EVERYTHING, features: ['command' as const, 'externalSkills' as const], egress: [host] },
    ];
    const namespace = await node.team({ platform: { allow }, team: { allow } });
    for (const [name, type, path] of [
      ['packed', 'generic', '/generic.tar.gz'],
      ['zipped', 'skillberry', '/'],
    ] as const) {
      const labels = {
        'rossoctl.io/type': 'skill',
        'rossoctl.io/source': 'external',
        'rossoctl.io/registry-type': type,
      };
      const annotations = { 'rossoctl.io/registry-url': `http://${host}${path}` };
      await node.admin.create(configMaps, { metadata: { namespace, name, labels, annotations } });
    }
    const spec = shellTask('cd /app/skills; find . -type f | sort | xargs grep .');
    const agent = { ...spec.agent, skills: ['packed', 'zipped'] };
    expect(await answerTo(namespace, { ...spec, agent, delegation: { requestedEgress: [host] } })).toBe(
      './packed/SKILL.md:# Remote\n./zipped/SKILL.md:# Zipped',
    );
  });
});

test.concurrent(
  'a standalone agent keeps its address when it is made again with other settings',
  async () => {
    const endpoint = { host: `dyn-helper.${shared}.svc.cluster.local`, port: 8080 };
    const names = [];
    for (const dialect of ['a2a-0.3', 'a2a-1.0'] as const) {
      const request = await node.submit(shared, { agent: testAgent(dialect) }, { name: 'helper' });
      names.push((await node.waitFor(request, 'Running')).status?.generatedAgent?.name);
      const card = await until('the card', async () => {
        const response = await fetch(`http://${endpoint.host}:8080/.well-known/agent-card.json`, {
          signal: AbortSignal.timeout(2000),
        });
        return response.json();
      });
      expect(card).toMatchObject({ name: dialect });
      const outcome = await runA2a(endpoint, { prompt: 'count' }, { signal: AbortSignal.timeout(60_000) });
      expect(outcome).toMatchObject({ answer: { content: '1' } });
      await node.kubectl(['-n', shared, 'delete', 'dar', 'helper']);
    }
    expect(new Set(names).size).toBe(2);
  },
);

describe.concurrent('a workload that cannot run shows the cause', () => {
  const causeOf = async (request: StoredRequest, cause: RegExp) => {
    const says = ({ status }: StoredRequest) => `${status?.reason ?? ''}: ${status?.message ?? ''}`;
    const { status } = await node.waitFor(request, (request) => cause.test(says(request)));
    await node.admin.delete(requests, request.metadata);
    return status;
  };
  const changed = (script: string, agent: RequestSpec['agent']) => ({
    ...shellTask(script),
    agent: { ...shellTask(script).agent, ...agent },
  });

  test.each<[string, RequestSpec, RegExp]>([
    [
      'an image that is not there',
      changed('true', { image: { containerImage: 'local.test/absent:1' } }),
      /Image.*local\.test\/absent/s,
    ],
    [
      'a missing credential',
      { ...shellTask('true'), delegation: { requestedCredentials: ['absent'] } },
      /secret "?absent"? .*not (found|exist)/i,
    ],
    [
      'a missing Secret in a variable',
      changed('true', {
        envVars: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'absent', key: 'a' } } }],
      }),
      /secret "?absent"? .*not (found|exist)/i,
    ],
    ['a missing skill', changed('true', { skills: ['absent'] }), /SkillNotFound.*absent/],
    [
      'a command that is not there',
      changed('', { command: ['absent'] }),
      /"absent": executable file not found/,
    ],
    ['a failing job', shellTask('echo no disk >&2; exit 3'), /\b3\b.*no disk/s],
    [
      'a crash loop',
      changed('echo no config >&2; exit 1', { workloadType: 'deployment' }),
      /CrashLoop.*no config/s,
    ],
    [
      'too little memory',
      changed('x=x; while true; do x=$x$x; done', {
        resources: { requests: { cpu: '5m', memory: '16Mi' }, limits: { memory: '32Mi' } },
      }),
      /OOMKilled/,
    ],
  ])('for %s', async (_, spec, cause) => {
    const status = await causeOf(await node.submit(shared, spec), cause);
    expect(status?.phase).not.toBe('Completed');
  });
});
