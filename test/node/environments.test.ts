import { afterAll, expect, test } from 'vitest';
import { serviceAccountUser } from '../../src/api/names.ts';
import type { Environment } from '../../src/api/project.ts';
import { API_VERSION, configMaps, jobs, projects, requests } from '../../src/api/resources.ts';
import { until } from '../../src/dev/until.ts';
import { ALLOW_EVERYTHING, pinnedImage, SMALL, useNode } from '../support/node.ts';

const node = useNode();
const policy = {
  allow: [{ ...ALLOW_EVERYTHING, features: ['command' as const, 'sharedServiceAccount' as const] }],
  spawns: [{ name: 'launches', parents: ['orchestrator'], approval: { count: 0 } }],
};
const namespace = await node.team({ platform: policy, team: policy });
await node.token(namespace, 'orchestrator');

const revision = '9fceb02d0ae598e95dc970b74767f19372d61af8';
const common = {
  agent: 'indexer',
  resources: { ...SMALL, limits: { cpu: '2', memory: '256Mi' } },
  timeoutSeconds: 600,
};

/** Makes one ConfigMap that its Job owns, and one that has the run's labels. */
const MAKE_OBJECTS = `
  const { env } = process;
  const token = fs.readFileSync('/var/run/secrets/kubernetes.io/serviceaccount/token');
  const owner = { apiVersion: 'batch/v1', kind: 'Job', name: env.REMIT_JOB_NAME, uid: env.REMIT_JOB_UID };
  const objects = [{ name: 'scratch', ownerReferences: [owner] }, { name: 'index', labels: JSON.parse(env.REMIT_RUN_LABELS) }];
  const url = 'https://' + env.KUBERNETES_SERVICE_HOST + '/api/v1/namespaces/' + env.REMIT_NAMESPACE + '/configmaps';
  const headers = { authorization: 'Bearer ' + token, 'content-type': 'application/json' };
  Promise.all(objects.map((metadata) => fetch(url, { method: 'POST', headers, body: JSON.stringify({ metadata }) })))
    .then((responses) => console.log(JSON.stringify({ remit: { content: responses.map(({ status }) => status) } })));`;

const environments: Environment[] = [
  {
    ...common,
    name: 'reindex',
    harness: 'claude',
    profile: 'fast',
    image: pinnedImage('busybox'),
    command: ['sh', '-c', 'echo $REMIT_AGENT $REMIT_CATALOG_REVISION $REMIT_HARNESS $REMIT_PROFILE'],
  },
  {
    ...common,
    name: 'provision',
    serviceAccount: 'parent',
    image: pinnedImage('agents'),
    command: ['node', '-e', MAKE_OBJECTS],
    envVars: [{ name: 'NODE_EXTRA_CA_CERTS', value: '/var/run/secrets/kubernetes.io/serviceaccount/ca.crt' }],
  },
];
await node.admin.create(projects, {
  metadata: { name: namespace },
  spec: {
    organization: 'acme',
    members: [{ namespace, name: 'orchestrator' }],
    catalogs: [{ name: 'core', revision, agents: ['indexer'] }],
    environments,
  },
});
afterAll(() => node.admin.delete(projects, { name: namespace }));

/** Applies a request file as the member, once the webhook has seen the project. */
async function launch(environment: string, policy: 'retain' | 'deleteOnCompletion') {
  const metadata = { namespace, name: environment };
  const spec = {
    environment: `acme/${namespace}/${environment}`,
    task: { prompt: 'Go.' },
    cleanup: { policy },
  };
  const input = { apiVersion: API_VERSION, kind: requests.kind, metadata, spec };
  await until('the launch to be admitted', async () => {
    const { status, stderr } = await node.kubectl(['apply', '-f', '-'], {
      as: serviceAccountUser(namespace, 'orchestrator'),
      input,
    });
    if (status !== 0) throw new Error(stderr);
    return true;
  });
  return (await node.waitFor({ metadata }, 'Completed')).status;
}

test.concurrent(
  'a request file launches an environment as a labelled Job, which is told what it is',
  async () => {
    const status = await launch('reindex', 'retain');
    expect(status?.result?.content).toBe(`indexer ${revision} claude fast`);
    const job = await node.admin.get(jobs, { namespace, name: status?.generatedAgent?.name ?? '' });
    expect(job?.metadata.labels).toMatchObject({
      'rossoctl.io/organization': 'acme',
      'rossoctl.io/project': namespace,
      'rossoctl.io/environment': 'reindex',
      'rossoctl.io/agent': 'indexer',
      'rossoctl.io/parent-run': expect.any(String),
    });
    const history = await node.kubectl([
      '-n',
      namespace,
      'get',
      'dar',
      '-l',
      'rossoctl.io/environment=reindex',
    ]);
    expect(history.stdout).toMatch(/^reindex .*Completed/m);
  },
);

test.concurrent(
  "a run on its parent's account loses what its Job owns, and keeps what it labelled",
  async () => {
    const kubectl = (...words: string[]) => node.kubectl(['-n', namespace, 'create', ...words]);
    await kubectl('role', 'maker', '--verb=create', '--resource=configmaps');
    await kubectl('rolebinding', 'maker', '--role=maker', `--serviceaccount=${namespace}:orchestrator`);

    expect((await launch('provision', 'deleteOnCompletion'))?.result?.content).toBe('[201,201]');
    await until(
      'the owned ConfigMap to go',
      async () => !(await node.admin.get(configMaps, { namespace, name: 'scratch' })),
    );
    const kept = await node.admin.list({
      resource: configMaps,
      namespace,
      labelSelector: 'rossoctl.io/environment=provision',
    });
    expect(kept.map(({ metadata }) => metadata.name)).toContain('index');
  },
);
