import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { digest } from '../../../src/api/digest.ts';
import type { Manifest } from '../../../src/api/manifest.ts';
import type { KubeObject } from '../../../src/api/resources.ts';
import { policiesOpeningEgress } from '../../../src/materialize/network-policy.ts';
import type { Plan, Role } from '../../../src/materialize/plan.ts';
import type { Container, PodSpec } from '../../../src/materialize/pod-types.ts';
import {
  attempt,
  BARE,
  EQUIPPED,
  JOB,
  LAUNCH,
  planFor,
  PROXY_PASSWORD,
  SKILLS,
  TASK,
  UID,
} from '../../support/plans.ts';

const roles = ({ objects }: Plan) => objects.map(({ role }) => role);
const the = (role: Role, { objects }: Plan) =>
  objects.find((planned) => planned.role === role)?.object as KubeObject;

function podOf(plan: Plan) {
  type Template = { metadata: KubeObject['metadata']; spec: PodSpec };
  const { template, podTemplate } = the('workload', plan).spec as {
    template?: Template;
    podTemplate: Template;
  };
  const { metadata, spec } = template ?? podTemplate;
  return { ...spec, labels: metadata.labels, agent: spec.containers[0] as Container };
}

/** As the kubelet does it. */
const expand = (text: string, values: Map<string, string>) =>
  text.replace(/\$\$|\$\(([^)]*)\)/g, (reference, name?: string) =>
    name === undefined ? '$' : (values.get(name) ?? reference),
  );

/** The variables that a container starts with. A reference shows as `<name/key>`. */
function started({ env = [] }: Container): Map<string, string> {
  const values = new Map<string, string>();
  for (const { name, value, valueFrom } of env) {
    const source = valueFrom?.secretKeyRef;
    values.set(
      name,
      value === undefined ? `<${source?.name ?? ''}/${source?.key ?? ''}>` : expand(value, values),
    );
  }
  return values;
}
const variablesOf = (plan: Plan) => Object.fromEntries(started(podOf(plan).agent));

function mountsOf(plan: Plan) {
  const { agent, volumes = [] } = podOf(plan);
  return Object.fromEntries(
    (agent.volumeMounts ?? []).map(({ name, mountPath, readOnly = false }) => [
      mountPath,
      { readOnly, ...volumes.find((volume) => volume.name === name) },
    ]),
  );
}

const base = ['networkPolicy', 'serviceAccount', 'secret'];

describe('the objects', () => {
  it.each<[string, Partial<Manifest>, string[]]>([
    [
      'a standalone deployment',
      { createRoute: true },
      [...base, 'workload', 'service', 'stableService', 'runtime', 'route'],
    ],
    ['a subagent deployment', { mode: 'subagent', task: TASK }, [...base, 'workload', 'service', 'runtime']],
    ['a job', JOB, [...base, 'task', 'workload']],
    ['a job over a2a', { ...JOB, protocol: 'a2a' }, [...base, 'workload']],
    [
      'a sandbox over exec',
      { ...JOB, workloadType: 'sandbox' },
      [...base, 'task', 'workload', 'service', 'runtime'],
    ],
    [
      'a job on a shared account',
      { ...JOB, sharedServiceAccount: 'parent' },
      ['networkPolicy', 'secret', 'task', 'workload'],
    ],
  ])('of %s come in order', (_, manifest, expected) => expect(roles(planFor(manifest))).toEqual(expected));

  it('are all traced to the request, and owned by it but for the NetworkPolicy', () => {
    const parent = { name: 'orchestrator', session: 'pod:1', run: 'plan-7' };
    const { objects } = planFor({ ...EQUIPPED, ...JOB, workloadType: 'sandbox', parent });
    for (const { role, object } of objects) {
      expect(object.metadata).toMatchObject({
        name: expect.stringMatching(/^dyn-review-[0-9a-f]{6}/),
        namespace: 'team1',
        labels: {
          'rossoctl.io/dynamic-agent': 'true',
          'rossoctl.io/dynamic-request': 'review',
          'rossoctl.io/dynamic-mode': 'subagent',
          'rossoctl.io/parent-agent': 'orchestrator',
          'rossoctl.io/parent-namespace': 'team1',
          'app.kubernetes.io/name': expect.stringMatching(/^dyn-review-[0-9a-f]{6}$/),
          'app.kubernetes.io/component': 'agent',
          'app.kubernetes.io/managed-by': 'rossoctl-operator',
        },
        annotations: {
          'rossoctl.io/dynamic-request-uid': UID,
          'rossoctl.io/requester-ref': 'user:alice',
          'rossoctl.io/parent-session-ref': 'pod:1',
          'rossoctl.io/admitted-capabilities-hash': digest(['github.pr.read']),
          'rossoctl.io/task-hash': TASK.hash,
        },
      });
      expect(object.metadata.ownerReferences?.[0]?.uid).toBe(role === 'networkPolicy' ? undefined : UID);
    }
  });

  it('include a Service whose name depends on the request name alone', () => {
    const stable = (name: string, uid = UID) =>
      the('stableService', planFor({ name }, { uid })).metadata.name;
    expect([stable('review'), stable('review', 'another')]).toEqual(['dyn-review', 'dyn-review']);
    const awkward = ['a.b', 'a-b', `${'x'.repeat(80)}1`, `${'x'.repeat(80)}2`].map((name) => stable(name));
    expect(new Set(awkward).size).toBe(4);
    for (const name of awkward) expect(name).toMatch(/^[a-z][-a-z0-9]{0,61}[a-z0-9]$/);
  });

  it('leave out the kinds that the cluster lacks, with a warning for what was asked for', () => {
    const plan = planFor({ createRoute: true }, { settings: {} });
    expect(roles(plan)).toEqual([...base, 'workload', 'service', 'stableService']);
    expect(plan.warnings).toEqual([expect.stringContaining('HTTPRoute')]);
    expect(attempt({ workloadType: 'sandbox' }, { settings: {} })).toMatchObject({
      failure: { reason: 'UnsupportedWorkloadType' },
    });
  });

  it('give the address of the Service, or for a job only the port of its pod', () => {
    expect(planFor({}).address).toEqual({
      service: { host: expect.stringMatching(/^dyn-review-\w{6}\.team1\.svc$/), port: 8080 },
      podPort: 8000,
    });
    expect(planFor({ ...JOB, protocol: 'a2a' }).address).toEqual({ podPort: 8000 });
  });

  it.each(['deployment', 'job', 'sandbox'] as const)(
    'give a %s a claim that no wildcard in a policy can reach',
    (workloadType) => {
      const plan = planFor({ ...EQUIPPED, workloadType });
      const { metadata, spec } = the('claim', plan);
      expect(metadata.name).toMatch(/^dyn-/);
      expect(spec).toMatchObject({ resources: { requests: { storage: '2Gi' } } });
      expect(mountsOf(plan)['/shared']).toMatchObject({
        readOnly: false,
        persistentVolumeClaim: { claimName: metadata.name },
      });
    },
  );
});

describe('a job', () => {
  it.each([0, 2])('with %i retries gets no more pods than that, and never two at once', (retries) => {
    expect(the('workload', planFor({ ...JOB, task: { ...TASK, retries } })).spec).toMatchObject({
      backoffLimit: retries,
      podReplacementPolicy: 'Failed',
      activeDeadlineSeconds: 900,
      template: { spec: { restartPolicy: 'Never' } },
    });
  });

  it('without a task ends only with its lifetime', () => {
    const spec = (limits: Manifest['limits']) =>
      the('workload', planFor({ workloadType: 'job', limits })).spec;
    expect(spec(BARE.limits)).not.toHaveProperty('activeDeadlineSeconds');
    expect(spec({ ...BARE.limits, maxLifetimeSeconds: 7200 })).toHaveProperty('activeDeadlineSeconds', 7200);
  });

  it('from an environment is labelled and told what it is', () => {
    const plan = planFor({
      ...JOB,
      launch: LAUNCH,
      parent: { name: 'orchestrator', session: 's', run: 'plan-7' },
    });
    expect(podOf(plan).labels).toMatchObject({
      'rossoctl.io/organization': 'acme',
      'rossoctl.io/project': 'search',
      'rossoctl.io/environment': 'reindex',
      'rossoctl.io/agent': 'indexer',
      'rossoctl.io/parent-run': 'plan-7',
    });
    expect(variablesOf(plan)).toMatchObject({
      REMIT_AGENT: 'indexer',
      REMIT_CATALOG_REVISION: LAUNCH.revision,
      REMIT_HARNESS: 'claude',
      REMIT_PROFILE: 'fast',
    });
  });

  it('has a token for the API only on a shared account', () => {
    expect(podOf(planFor(JOB))).toMatchObject({
      serviceAccountName: expect.stringMatching(/^dyn-/),
      automountServiceAccountToken: false,
    });
    const shared = planFor({ ...JOB, sharedServiceAccount: 'orchestrator' });
    expect(podOf(shared)).toMatchObject({
      serviceAccountName: 'orchestrator',
      automountServiceAccountToken: true,
    });
    expect(variablesOf(shared)).toMatchObject({
      REMIT_JOB_NAME: the('workload', shared).metadata.name,
      REMIT_RUN_LABELS: '{"rossoctl.io/dynamic-request":"review"}',
    });
  });
});

describe('the pod', () => {
  it('mounts what was admitted and nothing else', () => {
    const mounts = mountsOf(planFor({ ...EQUIPPED, ...JOB, task: { ...TASK, configMaps: ['notes'] } }));
    expect(mounts).toEqual({
      '/app/.cache': expect.objectContaining({ emptyDir: {} }),
      '/.marvin': expect.objectContaining({ emptyDir: {} }),
      '/shared': expect.anything(),
      '/var/run/remit/token': expect.objectContaining({
        projected: {
          sources: [{ serviceAccountToken: expect.objectContaining({ audience: 'remit', path: 'token' }) }],
        },
      }),
      '/var/run/remit/task': expect.objectContaining({ readOnly: true }),
      '/var/run/remit/context/notes': expect.objectContaining({
        readOnly: true,
        configMap: { name: 'notes' },
      }),
      '/var/run/remit/credentials/github.token': expect.objectContaining({
        readOnly: true,
        secret: { secretName: 'github.token' },
      }),
      '/workspace': expect.objectContaining({
        readOnly: true,
        persistentVolumeClaim: { claimName: 'repo', readOnly: true },
      }),
      '/app/skills/remote': expect.objectContaining({ readOnly: true, name: 'skill-ext-0' }),
      '/app/skills/security-review': {
        readOnly: true,
        name: 'skill-0',
        configMap: { name: 'security-review' },
      },
    });
  });

  it('has no workspace without access to it', () => {
    expect(mountsOf(planFor({ scope: { ...BARE.scope, workspace: 'repo' } }))).not.toHaveProperty([
      '/workspace',
    ]);
  });

  it('is told of the gateway, the proxy, its model and its skills', () => {
    const plan = planFor(EQUIPPED);
    const { name } = the('secret', plan).metadata;
    const proxy = `http://team1.${name}:<${name}/proxy-password>@remit-gateway.remit-system.svc:3128`;
    expect(variablesOf(plan)).toMatchObject({
      REMIT_GATEWAY_URL: 'http://remit-gateway.remit-system.svc:8080',
      REMIT_TOKEN_FILE: '/var/run/remit/token/token',
      REMIT_REQUEST: 'review',
      ...{ HTTP_PROXY: proxy, HTTPS_PROXY: proxy, http_proxy: proxy, https_proxy: proxy },
      NO_PROXY: 'localhost,127.0.0.1,::1,remit-gateway.remit-system.svc',
      NODE_USE_ENV_PROXY: '1',
      LLM_API_BASE: 'https://llm.example.com/v1',
      LLM_API_KEY: '<llm/key>',
      SKILL_FOLDERS: '/app/skills/remote,/app/skills/security-review',
    });
  });

  it.each([false, true])(
    'shows neither prompt nor password, and a sensitive (%s) task is only in a Secret',
    (sensitive) => {
      const { objects } = planFor({ ...EQUIPPED, ...JOB, task: { ...TASK, sensitive } });
      const holders = (text: string) =>
        objects
          .filter(({ object }) => [text, btoa(text)].some((form) => JSON.stringify(object).includes(form)))
          .map(({ role, object }) => `${role} ${object.kind}`);
      expect(holders(PROXY_PASSWORD)).toEqual(['secret Secret']);
      expect(holders('Review the change.')).toEqual([sensitive ? 'task Secret' : 'task ConfigMap']);
    },
  );

  it('is not planned for a task that no ConfigMap can hold', () => {
    expect(attempt(JOB, { task: { prompt: 'é'.repeat(600_000) } })).toMatchObject({
      failure: { reason: 'InvalidRequest' },
    });
  });
});

describe("the request's own text", () => {
  it("cannot override Remit's variables, and the last of a name wins", () => {
    const env = Object.entries({
      HTTPS_PROXY: 'x',
      REMIT_AGENT: 'x',
      LLM_API_BASE: 'x',
      UV_CACHE_DIR: '/mine',
    }).map(([name, value]) => ({ name, value }));
    const plan = planFor({ ...EQUIPPED, env });
    expect(variablesOf(plan)).toEqual({
      ...variablesOf(planFor({ ...EQUIPPED, env: [] }, { name: the('secret', plan).metadata.name })),
      UV_CACHE_DIR: '/mine',
    });
    expect(podOf(plan).agent.env).toHaveLength(started(podOf(plan).agent).size);
  });

  it('can refer to its own variables and to the port, as in any pod', () => {
    const env = [
      { name: 'A', value: 'a' },
      { name: 'B', value: '$(A) $$(A)' },
    ];
    const { agent } = podOf(planFor({ env, args: ['$(B) $(PORT) $(date) $(HTTP_PROXY) $$(HTTP_PROXY)'] }));
    expect(expand(agent.args?.[0] ?? '', started(agent))).toBe(
      'a $(A) 8000 $(date) $(HTTP_PROXY) $(HTTP_PROXY)',
    );
  });

  it("never expands to one of Remit's secrets", async () => {
    const unit = fc.constantFrom(
      '$',
      '$(',
      ')',
      '$(HTTP_PROXY)',
      '$(LLM_API_KEY)',
      'REMIT_PROXY_PASSWORD',
      '$(OWN)',
    );
    await fc.assert(
      fc.property(fc.string({ unit }), (text) => {
        const { agent } = podOf(
          planFor({ ...EQUIPPED, env: [{ name: 'OWN', value: text }], command: [text], args: [text] }),
        );
        const values = started(agent);
        const words = [...(agent.command ?? []), ...(agent.args ?? [])].map((word) => expand(word, values));
        expect([...words, values.get('OWN')].join()).not.toContain('<');
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  it('stays text where Remit passes it on', () => {
    const baseUrl = 'https://llm.example.com/$(REMIT_REQUEST)/$$';
    expect(variablesOf(planFor({ modelRoute: { name: 'm', baseUrl } })).LLM_API_BASE).toBe(baseUrl);
  });
});

describe('a skill', () => {
  const [local, remote] = SKILLS as [KubeObject['metadata'], KubeObject['metadata']];

  it.each([
    ['that does not exist', EQUIPPED, [remote], 'SkillNotFound'],
    ['that is just any ConfigMap', EQUIPPED, [remote, { name: local.name }], 'InvalidSkill'],
    ['that is external, without the feature', { ...EQUIPPED, features: [] }, SKILLS, 'FeatureNotAllowed'],
    [
      'whose registry is no web address',
      EQUIPPED,
      [local, { ...remote, annotations: { 'rossoctl.io/registry-url': '-K/x' } }],
      'InvalidSkill',
    ],
  ])('%s stops the agent', (_, manifest, skills, reason) => {
    expect(attempt(manifest, { skills })).toMatchObject({ failure: { reason } });
  });

  it('is fetched through the proxy by a container that holds no credentials', () => {
    const [fetcher] = podOf(planFor(EQUIPPED)).initContainers as [Container];
    expect(fetcher.volumeMounts).toEqual([{ name: 'skill-ext-0', mountPath: '/app/skills/remote' }]);
    expect(started(fetcher).get('https_proxy')).toContain('@remit-gateway');
    expect(JSON.stringify(fetcher)).not.toMatch(/github|llm/);
  });
});

describe('AuthBridge', () => {
  const authBridge = {
    authBridgeMode: 'lite',
    mtlsMode: 'strict',
    spireEnabled: true,
    outboundRoutes: [
      { host: 'tools.example.com', target_audience: 'tools' },
      { host: '*.example.com', target_audience: 'rest' },
    ],
  } satisfies Manifest['authBridge'];

  it('is switched off unless it was admitted', () => {
    expect(podOf(planFor({})).labels).toHaveProperty(['rossoctl.io/inject'], 'disabled');
  });

  it('has its settings on the AgentRuntime and the pod', () => {
    const plan = planFor({ authBridge });
    expect(podOf(plan).labels).toMatchObject({
      'rossoctl.io/inject': 'enabled',
      'rossoctl.io/spire': 'enabled',
    });
    expect(the('runtime', plan).spec).toMatchObject({
      authBridgeMode: 'lite',
      mtlsMode: 'strict',
      auth: {
        outbound: [
          { destination: { host: 'tools.example.com' }, audiences: ['tools'] },
          { destination: { hostRegex: String.raw`^[^.]*\.example\.com$` }, audiences: ['rest'] },
        ],
      },
    });
  });

  it("puts the operator's label on a Sandbox's pod, and never on a Deployment's", () => {
    expect(podOf(planFor({ authBridge, workloadType: 'sandbox' })).labels).toHaveProperty(
      ['rossoctl.io/type'],
      'agent',
    );
    expect(podOf(planFor({ authBridge })).labels).not.toHaveProperty(['rossoctl.io/type']);
  });

  it('keeps an agent off the route when nothing would inject it', () => {
    const plan = planFor({ authBridge, createRoute: true }, { settings: { served: { httpRoute: true } } });
    expect(roles(plan)).not.toContain('route');
    expect(plan.warnings).toEqual([expect.stringContaining('AuthBridge')]);
  });
});

describe('the NetworkPolicy', () => {
  it('has no rule without peers, which would mean every address', () => {
    const { spec } = the('networkPolicy', planFor({}, { settings: { dnsPeers: [] } }));
    expect(spec).toMatchObject({ egress: [{ to: [expect.anything()] }] });
  });

  it('opens the API server to a run on a shared account, and to no other', () => {
    const apiServers = [
      { address: '192.0.2.1', port: 6443 },
      { address: '2001:db8::1', port: 443 },
    ];
    const ranges = (sharedServiceAccount?: string) =>
      JSON.stringify(
        the('networkPolicy', planFor({ ...JOB, sharedServiceAccount }, { settings: { apiServers } })),
      ).match(/(?<="cidr":")[^"]+/g);
    expect([ranges(), ranges('parent')]).toEqual([null, ['192.0.2.1/32', '2001:db8::1/128']]);
  });

  it("adds the mesh's tunnel port only in the mesh", () => {
    const tunnels = (ambientMesh: boolean) =>
      JSON.stringify(the('networkPolicy', planFor({}, { settings: { ambientMesh } }))).includes('15008');
    expect([tunnels(false), tunnels(true)]).toEqual([false, true]);
  });
});

describe('another NetworkPolicy', () => {
  const everywhere = { policyTypes: ['Egress'], egress: [{}] };
  const selecting = (key: string, operator: string, ...values: string[]) => ({
    ...everywhere,
    podSelector: { matchExpressions: [{ key, operator, values }] },
  });

  it.each<[string, boolean, object]>([
    ['allows all egress', true, { ...everywhere, podSelector: {} }],
    ['allows one port to any address', true, { ...everywhere, egress: [{ ports: [{ port: 53 }] }] }],
    [
      'allows a range',
      true,
      { ...everywhere, egress: [{ to: [{ podSelector: {} }, { ipBlock: { cidr: '192.0.2.0/24' } }] }] },
    ],
    ['allows other pods', false, { ...everywhere, egress: [{ to: [{ namespaceSelector: {} }] }] }],
    ['denies all egress', false, { policyTypes: ['Egress'] }],
    ['has rules that its types switch off', false, { ...everywhere, policyTypes: ['Ingress'] }],
    ['is for other pods', false, { ...everywhere, podSelector: { matchLabels: { app: 'web' } } }],
    [
      'is for agents',
      true,
      { ...everywhere, podSelector: { matchLabels: { 'app.kubernetes.io/component': 'agent' } } },
    ],
    ['leaves dynamic agents out', false, selecting('rossoctl.io/dynamic-agent', 'DoesNotExist')],
    ['leaves other pods out', true, selecting('app', 'NotIn', 'web')],
    ['asks for a label named like a method', false, selecting('constructor', 'Exists')],
    ["is for pods with the operator's label", true, selecting('rossoctl.io/type', 'In', 'agent')],
    ['is for pods that do not have it yet', true, selecting('rossoctl.io/type', 'DoesNotExist')],
  ])('that %s opens the outside: %s', (_, opens, spec) => {
    const plan = planFor({});
    const other = {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'other' },
      spec,
    };
    expect(policiesOpeningEgress([the('networkPolicy', plan), other], plan.podLabels)).toEqual(
      opens ? ['other'] : [],
    );
  });
});
