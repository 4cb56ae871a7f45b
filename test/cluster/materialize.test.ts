import { afterAll, describe, expect, it } from 'vitest';
import type { Manifest } from '../../src/api/manifest.ts';
import { type KubeObject, networkPolicies, pods, SANDBOX_VERSIONS } from '../../src/api/resources.ts';
import { until } from '../../src/dev/until.ts';
import { policiesOpeningEgress } from '../../src/materialize/network-policy.ts';
import type { Role } from '../../src/materialize/plan.ts';
import type { Settings } from '../../src/materialize/settings.ts';
import { startCluster } from '../support/cluster.ts';
import { EQUIPPED, JOB, LAUNCH, planFor, TASK } from '../support/plans.ts';
import { thirdPartyCrds } from '../support/third-party-crds.ts';

/** Each version of Sandbox with its own release's schema, in one definition that needs no conversion webhook. */
function withBothSandboxes(): KubeObject[] {
  const versionsOf = (crd?: KubeObject) => (crd?.spec as { versions: { name: string }[] }).versions;
  const [sandbox, ...others] = thirdPartyCrds('v1alpha1');
  const beta = versionsOf(thirdPartyCrds('v1beta1')[0]).find(({ name }) => name === 'v1beta1');
  versionsOf(sandbox).push({ ...beta, name: 'v1beta1', ...{ storage: false } });
  return [sandbox as KubeObject, ...others];
}

const cluster = await startCluster({ servers: [], crds: withBothSandboxes() });
afterAll(cluster.stop);
const { admin } = cluster;

/** Stores a plan in a new namespace under Pod Security `restricted`. An unknown field would be a warning. */
async function store(manifest: Partial<Manifest>, sandbox: Settings['served']['sandbox'] = 'v1alpha1') {
  const labels = {
    'pod-security.kubernetes.io/enforce': 'restricted',
    'pod-security.kubernetes.io/warn': 'restricted',
  };
  const namespace = await cluster.namespace({ labels });
  const served = { sandbox, agentRuntime: true, httpRoute: true };
  const plan = planFor({ ...manifest, namespace }, { settings: { served } });
  const warnings: string[] = [];
  const stored: Partial<Record<Role, KubeObject>> = {};
  for (const { role, resource, object } of plan.objects) {
    // The request does not exist, so the garbage collector would delete what it owns.
    const orphan = { ...object, metadata: { ...object.metadata, ownerReferences: undefined } };
    const onWarning = (warning: string) => warnings.push(warning);
    await admin.create(resource, object, { dryRun: true, onWarning });
    stored[role] = await admin.apply(resource, orphan);
  }
  return { namespace, plan, stored, warnings };
}

const authBridge = {
  authBridgeMode: 'proxy-sidecar',
  mtlsMode: 'strict',
  spireEnabled: true,
  outboundRoutes: [{ host: '*.example.com', target_audience: 'tools' }],
} satisfies Manifest['authBridge'];

const ports: Manifest['ports'] = [
  { name: 'http', port: 80, targetPort: 9000, protocol: 'TCP' },
  { name: 'stats', port: 8125, targetPort: 8126, protocol: 'UDP' },
];

const parent = { name: `${'long.'.repeat(30)}parent`, session: 'pod:a/b', run: 'pod:a/b' };

describe.concurrent('the API server takes every object, and its pod under Pod Security restricted', () => {
  it.each<[string, Partial<Manifest>, Settings['served']['sandbox']?]>([
    ['a deployment that holds nothing', {}],
    ['a deployment with everything', { ...EQUIPPED, authBridge, ports, createRoute: true }],
    ['a deployment with the longest name', { name: `${'a1.'.repeat(84)}z`, createRoute: true }],
    [
      'a job with everything',
      { ...EQUIPPED, ...JOB, parent, task: { ...TASK, configMaps: ['notes'], retries: 2 } },
    ],
    ['a sensitive job', { ...JOB, task: { ...TASK, sensitive: true } }],
    ['a job over a2a', { ...JOB, protocol: 'a2a' }],
    [
      'a job from an environment, on a shared account',
      { ...JOB, launch: LAUNCH, parent, sharedServiceAccount: 'parent' },
    ],
    ...SANDBOX_VERSIONS.map((version): [string, Partial<Manifest>, typeof version] => [
      `a ${version} sandbox with everything`,
      { ...EQUIPPED, ...JOB, workloadType: 'sandbox', authBridge },
      version,
    ]),
  ])('for %s', async (_, manifest, sandbox) => {
    const { namespace, stored, warnings } = await store(manifest, sandbox);
    expect(warnings).toEqual([]);

    await cluster.token(namespace, 'parent');
    const { template, podTemplate } = stored.workload?.spec as Record<string, KubeObject | undefined>;
    const { metadata, spec } = (template ?? podTemplate) as KubeObject;
    const pod = { metadata: { ...metadata, namespace, name: 'pod' }, spec };
    const admitted = await until('the API server to see the account', () =>
      admin.create(pods, pod, { dryRun: true }),
    );
    expect(admitted).toMatchObject({ status: { phase: 'Pending' } });
  });
});

describe.concurrent('the stored NetworkPolicy', () => {
  const namespaceOf = (name: string) => ({
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
  });
  const podsOf = (name: string, matchLabels: object) => ({
    ...namespaceOf(name),
    podSelector: { matchLabels },
  });
  const remit = (name: string) => podsOf('remit-system', { 'app.kubernetes.io/name': name });
  const tcp = (port: number) => ({ protocol: 'TCP', port });
  const egress = [
    {
      to: [podsOf('kube-system', { 'k8s-app': 'kube-dns' })],
      ports: [{ protocol: 'UDP', port: 53 }, tcp(53)],
    },
    { to: [remit('remit-gateway')], ports: [tcp(8080), tcp(3128)] },
  ];

  async function rulesFor(manifest: Partial<Manifest>) {
    const { namespace, stored } = await store(manifest);
    const { podSelector, policyTypes, ...rules } = stored.networkPolicy?.spec as Record<string, unknown>;
    expect(podSelector).toEqual({
      matchLabels: { 'app.kubernetes.io/name': stored.workload?.metadata.name },
    });
    expect(policyTypes).toEqual(['Ingress', 'Egress']);
    return { namespace, rules };
  }

  it('lets a job hear nobody, and reach only DNS and the gateway, whatever hosts it holds', async () => {
    expect((await rulesFor({ ...EQUIPPED, ...JOB })).rules).toEqual({ egress });
  });

  it('lets a subagent hear only the reconciler, on the port that is called', async () => {
    const { rules } = await rulesFor({ mode: 'subagent', task: TASK, ports });
    expect(rules).toEqual({ egress, ingress: [{ from: [remit('remit-reconciler')], ports: [tcp(9000)] }] });
  });

  it("lets a standalone agent hear its own namespace and the platform's", async () => {
    const { namespace, rules } = await rulesFor({ ports });
    const from = [namespaceOf(namespace), namespaceOf('rossoctl-system')];
    expect(rules).toEqual({
      egress,
      ingress: [{ from, ports: [tcp(9000), { protocol: 'UDP', port: 8126 }] }],
    });
  });

  it('opens Keycloak for AuthBridge, and not the port that has no authentication', async () => {
    expect((await rulesFor({ mode: 'subagent', task: TASK, authBridge })).rules).toEqual({
      egress: [...egress, { to: [podsOf('keycloak', { app: 'keycloak' })], ports: [tcp(8080)] }],
      ingress: [{ from: [remit('remit-reconciler')], ports: [tcp(8000)] }],
    });
  });

  it('is told from one that would cancel it', async () => {
    const { namespace, plan } = await store({});
    const specs = { open: { egress: [{}] }, 'ingress-only': { ingress: [{}] } };
    for (const [name, spec] of Object.entries(specs))
      await admin.create(networkPolicies, { metadata: { namespace, name }, spec });
    const all = await admin.list({ resource: networkPolicies, namespace });
    expect(policiesOpeningEgress(all, plan.podLabels)).toEqual(['open']);
  });
});
