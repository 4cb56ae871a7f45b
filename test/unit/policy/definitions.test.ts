import { describe, expect, test } from 'vitest';
import { fieldName, type Problem } from '../../../src/api/parse.ts';
import type { Environment, ProjectSpec } from '../../../src/api/project.ts';
import type { RequestSpec } from '../../../src/api/request.ts';
import { API_VERSION, projects } from '../../../src/api/resources.ts';
import { overriddenValues, problemsOf } from '../../../src/policy/authoring.ts';
import { compilePolicy } from '../../../src/policy/compile.ts';
import { compileProject, nameClash } from '../../../src/policy/project.ts';
import { compileResultSchema } from '../../../src/policy/result-schema.ts';
import { impersonated } from '../../../src/resolve/caller.ts';
import { revocations } from '../../../src/resolve/revocation.ts';
import {
  accountOf,
  EVERYTHING,
  manifestOf,
  namespacePolicy,
  NOW,
  platformPolicy,
  reasonsOf,
  taskOf,
  world,
} from '../../support/world.ts';

const lines = (problems: Problem[]) => problems.map(({ path, message }) => `${fieldName(path)}: ${message}`);

describe('a policy is refused when written', () => {
  const spawn = (more: object) => ({ spawns: [{ name: 's', parents: ['p'], ...more }] });

  test.each<[object, RegExp]>([
    [{ allow: [{ name: 'a', wehn: 'true' }] }, /allow\[0\].wehn: unknown field "wehn", did you mean "when"/],
    [{ allow: [{ name: 'a' }, { name: 'a' }] }, /allow\[1\].name: is used twice/],
    [{ match: "requester.nmae == 'a'" }, /spec.match: .*line 1, column \d+/],
    [{ match: "'text'" }, /spec.match: /],
    [{ allow: [{ name: 'a', when: "item == 'a'" }] }, /allow\[0\].when: .*item/],
    [
      {
        variables: [
          { name: 'a', expression: 'variables.b' },
          { name: 'b', expression: '1' },
        ],
      },
      /variables\[0\].expression/,
    ],
    [{ deny: [{ name: 'd', egress: ['api*.example.com'] }] }, /deny\[0\].egress\[0\]: must be a host/],
    [
      { deny: [{ name: 'd', images: ['https://ghcr.io/a'] }] },
      /deny\[0\].images\[0\]: must be an image pattern/,
    ],
    [{ deny: [{ name: 'd', capabilities: ['a, b'] }] }, /capabilities\[0\]: holds a space/],
    [{ deny: [{ name: 'd', when: 'true' }] }, /deny\[0\]: selects nothing/],
    [{ limits: { memory: '4GB' } }, /limits.memory: must be a quantity/],
    [{ replaces: 'other' }, /replaces: needs enforcement: audit/],
    [{ workflows: ['*'] }, /workflows\[0\]: must be NAMESPACE\/NAME/],
    [
      spawn({ holds: { capabilities: ['web.s*'] }, pool: { capabilities: ['web.*'] } }),
      /pool.capabilities: "web.\*" reaches outside holds/,
    ],
    [
      spawn({ holds: { egress: ['10.0.0.0/16'] }, pool: { egress: ['10.0.0.0/8'] } }),
      /pool.egress: .* reaches outside/,
    ],
    [
      spawn({ holds: { workspaceAccess: 'readOnly' }, pool: { workspaceAccess: 'readWrite' } }),
      /pool.workspaceAccess/,
    ],
    [spawn({ resultSchema: { type: 'objekt' } }), /resultSchema: /],
    [spawn({ resultSchema: { requird: ['a'] } }), /resultSchema: .*requird/],
    [spawn({ resultSchema: { $ref: '#' } }), /resultSchema: .*\$ref/],
  ])('%j', async (spec, message) => {
    expect(lines(await problemsOf(compilePolicy(platformPolicy(spec))))).toEqual([
      expect.stringMatching(message),
    ]);
  });

  test('but not for a pool of narrower patterns, or a list left empty in YAML', async () => {
    const holds = { capabilities: ['web.*'], egress: ['*.example.com'], skills: ['Code *'] };
    const pool = {
      capabilities: ['web.s*'],
      egress: ['*.eu.example.com'],
      skills: ['Code Review'],
      workspaceAccess: 'none',
    };
    expect(
      await problemsOf(compilePolicy(platformPolicy({ ...spawn({ holds, pool }), deny: null } as object))),
    ).toEqual([]);
  });

  test('and a value that the platform overrides gets a warning', () => {
    const own = compilePolicy(
      namespacePolicy(spawn({ maxCreationsPerSession: 5, maxConcurrent: 2, approval: { count: 0 } })),
    );
    expect(overriddenValues(own, [compilePolicy(platformPolicy(spawn({ parents: ['*'] })))])).toEqual([
      "spec.spawns[0].maxCreationsPerSession: the platform's stricter value of 3 applies",
      "spec.spawns[0].approval.count: the platform's stricter value of 1 applies",
    ]);
  });
});

test('a result schema checks its patterns without backtracking', () => {
  const check = compileResultSchema({
    type: 'object',
    required: ['a'],
    properties: { a: { type: 'string', pattern: '^(a+)+$' } },
  });
  expect([check({ a: 'aaa' }), check({}), check({ a: `${'a'.repeat(5000)}!` })]).toEqual([
    undefined,
    "result must have required property 'a'",
    expect.stringContaining('must match pattern'),
  ]);
});

const REVISION = 'f'.repeat(40);
const amounts = { cpu: '100m', memory: '128Mi' };
const environment = (more: object = {}): Environment => ({
  name: 'reindex',
  agent: 'indexer',
  image: `ghcr.io/example/indexer@sha256:${'a'.repeat(64)}`,
  resources: { requests: amounts, limits: amounts },
  timeoutSeconds: 600,
  ...more,
});
const project = (spec: Partial<ProjectSpec> = {}, name = 'search') => ({
  apiVersion: API_VERSION,
  kind: projects.kind,
  metadata: { name },
  spec: {
    organization: 'acme',
    members: [{ namespace: 'team1', name: 'boss' }],
    catalogs: [{ name: 'core', revision: REVISION, agents: ['indexer', 'summarizer'] }],
    environments: [environment()],
    ...spec,
  },
});

describe('a project is refused when written', () => {
  const variable = (name: string, value: string) => ({ envVars: [{ name, value }] });

  test.each<[object, RegExp]>([
    [{ image: 'ghcr.io/example/indexer:1' }, /image: must be pinned by digest/],
    [{ resources: { requests: amounts } }, /resources.limits: is required/],
    [
      { resources: { requests: { ...amounts, cpu: 2 }, limits: amounts } },
      /requests.cpu: is above its own limit/,
    ],
    [{ timeoutSeconds: undefined }, /timeoutSeconds: is required/],
    [{ agent: 'indexr' }, /agent: "indexr" is in none of the catalogs, did you mean "indexer"/],
    [{ subagents: ['stranger'] }, /subagents\[0\]: "stranger" is in none/],
    [{ kind: 'staging' }, /kind: unknown field "kind"/],
    [
      variable('DB_PASSWORD', 'hunter2'),
      /envVars\[0\].value: looks like a secret; put it in a Secret and use valueFrom.secretKeyRef$/,
    ],
    [variable('DB_PASS', 'hunter2'), /looks like a secret/],
    [variable('AWS_SECRET_ACCESS_KEY', '/JalrXUtnFEMI/K7MDENG'), /looks like a secret/],
    [variable('AUTH', `ghp_${'x'.repeat(36)}`), /looks like a secret/],
    [variable('DB', 'postgres://app:hunter2@db/app'), /looks like a secret/],
  ])('%j', (change, message) => {
    expect(lines(compileProject(project({ environments: [environment(change)] })).problems)).toEqual([
      expect.stringMatching(message),
    ]);
  });

  test('for a catalog on a branch, or a qualified name that is taken', () => {
    const onBranch = project({ catalogs: [{ name: 'core', revision: 'main', agents: ['indexer'] }] });
    expect(lines(compileProject(onBranch).problems)).toEqual([
      expect.stringContaining('revision: must be a full commit hash'),
    ]);
    const first = compileProject(project());
    expect(lines(nameClash(compileProject(project({ name: 'search' }, 'other')), [first]))).toEqual([
      expect.stringContaining('acme/search is already'),
    ]);
    expect(
      nameClash(compileProject(project({ name: 'search', organization: 'beta' }, 'other')), [first]),
    ).toEqual([]);
  });

  test('but not for settings that only sound secret', () => {
    const envVars = Object.entries({
      MAX_TOKEN: '4096',
      BYPASS: 'cache',
      GOOGLE_APPLICATION_CREDENTIALS: 'creds.json',
      TOKEN_URL: 'https://a.example:8443/t',
      API_KEY: '/var/run/key',
    }).map(([name, value]) => ({ name, value }));
    expect(compileProject(project({ environments: [environment({ envVars })] })).problems).toEqual([]);
  });
});

describe('launching an environment', () => {
  const boss = accountOf('boss');
  const launch = (name = 'reindex', more: RequestSpec = {}) => ({
    environment: `acme/search/${name}`,
    task: { prompt: 'Go.' },
    ...more,
  });
  const setUp = (...environments: Environment[]) => {
    const spec = {
      allow: [EVERYTHING],
      spawns: [
        {
          name: 's',
          parents: ['*'],
          holds: { capabilities: ['a'], workspaces: ['notes'], workspaceAccess: 'readWrite' as const },
          maxDepth: 3,
        },
      ],
    };
    return world(platformPolicy({ ...spec, namespacePolicy: 'optional' }), project({ environments }));
  };

  test('makes a Job from the template, which the parent still narrows', () => {
    const { ask } = setUp(
      environment({ profile: 'fast', delegation: { requestedCapabilities: ['a', 'b'] } }),
    );
    expect(manifestOf(ask(launch(), boss))).toMatchObject({
      mode: 'subagent',
      workloadType: 'job',
      scope: { capabilities: ['a'] },
      limits: { ...amounts, timeoutSeconds: 600 },
      launch: {
        organization: 'acme',
        project: 'search',
        environment: 'reindex',
        agent: 'indexer',
        revision: REVISION,
        profile: 'fast',
      },
    });
  });

  test('is for members alone, in their own namespace, and overrides nothing', () => {
    const { ask } = setUp(environment());
    const strangers = [
      ask(launch(), accountOf('other')),
      ask(launch(), impersonated('boss')),
      ask(launch(), accountOf('boss', 'team2'), { namespace: 'team2' }),
    ];
    for (const answer of strangers)
      expect(reasonsOf(answer)).toEqual(['EnvironmentNotAllowed spec.environment']);
    expect(
      reasonsOf(
        ask(launch('reindex', { agent: { command: ['sh'] }, execution: { timeoutSeconds: 1 } }), boss),
      ),
    ).toEqual(['EnvironmentNotAllowed spec.agent', 'EnvironmentNotAllowed spec.execution.timeoutSeconds']);
  });

  test('lets a child launch only the slugs that its environment lists', () => {
    const { ask, start } = setUp(
      environment({ subagents: ['summarizer'] }),
      environment({ name: 'sum', agent: 'summarizer' }),
    );
    const { user } = start(launch(), boss);
    const adHoc = (slug?: string) => taskOf({ agent: { workloadType: 'job', ...(slug && { slug }) } });
    const specs = [launch('sum'), adHoc('summarizer'), launch('reindex'), adHoc('indexer'), adHoc()];
    expect(specs.map((spec) => ask(spec, user).allowed)).toEqual([true, true, false, false, false]);
    expect(ask(launch(), start(adHoc(), boss).user).allowed).toBe(false);
  });

  test('is unmoved by a later edit of the project', () => {
    const { start, view } = setUp(environment({ delegation: { requestedCapabilities: ['a'] } }));
    const { request, admitted } = start(launch(), boss);
    view.put(project({ environments: [] }));
    expect(revocations(view, request, admitted, NOW)).toEqual([]);
  });

  test("on the parent's account needs the feature, and leaves the child itself", () => {
    const { ask, start, view } = setUp(environment({ serviceAccount: 'parent' }));
    const child = start(launch(), boss);
    const inPod = { ...boss, extra: { 'authentication.kubernetes.io/pod-name': [`${child.name}-x7k2p`] } };
    expect(child.manifest).toMatchObject({
      sharedServiceAccount: 'boss',
      scope: { workspace: 'notes', workspaceAccess: 'readWrite' },
    });
    expect(reasonsOf(ask(launch(), inPod))).toEqual(['EnvironmentNotAllowed spec.environment']);
    view.remove(child.request);
    expect(reasonsOf(ask(launch(), inPod))).toEqual(['UntrustedParent spec.parent']);
    view.put(platformPolicy({ deny: [{ name: 'd', features: ['sharedServiceAccount'] }] }, 'more'));
    expect(reasonsOf(ask(launch(), boss))).toEqual(['FeatureNotAllowed spec.environment']);
  });
});
