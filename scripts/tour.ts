import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { AUDIENCE, LABEL, STAMPED } from '../src/api/names.ts';
import { deployments, jobs, requests, serviceAccounts } from '../src/api/resources.ts';
import { messageOf } from '../src/api/text.ts';
import { print, printJson, styled } from '../src/cli/output.ts';
import type { DevCluster } from '../src/dev/cluster.ts';
import { MissingPrograms } from '../src/dev/programs.ts';
import { accountToken } from '../src/dev/servers.ts';
import { instructions, quoted, withCluster } from '../src/dev/session.ts';
import { until } from '../src/dev/until.ts';
import type { Report } from '../src/gateway/report.ts';

// `npm start [-- FOLDER]`: shows Remit at work on a real control plane.

const REMIT = resolve('dist/bin/remit.js');

const EXAMPLES = [
  { file: 'admitted', as: 'alice', admitted: true, title: 'A request within policy is admitted whole' },
  { file: 'narrowed', as: 'bob', admitted: true, title: 'One that asks for too much is narrowed' },
  { file: 'refused-source', as: 'bob', admitted: false, title: 'A build from source is denied' },
  {
    file: 'refused-protocol',
    as: 'bob',
    admitted: false,
    title: 'So is a protocol that the workload cannot speak',
  },
  { file: 'refused-parent', as: 'mallory', admitted: false, title: 'So is a forged parent' },
].map((example) => ({ ...example, file: `examples/requests/${example.file}.yaml` }));

const heading = (title: string) => print(['', styled('bold', `# ${title}`)]);
const prompt = (words: string[]) => print([styled('cyan', `$ ${words.map(quoted).join(' ')}`)]);

/** Shows a kubectl command and its output, and fails if it does not end as the tour says. */
async function show({ kubectl }: DevCluster, args: string[], succeeds = true): Promise<void> {
  prompt(['kubectl', ...args]);
  const { status, stdout, stderr } = await kubectl(args);
  process.stdout.write(stderr + stdout);
  if ((status === 0) !== succeeds)
    throw new Error(`kubectl ended with status ${status}, which was not expected.`);
}

async function tourAdmission(cluster: DevCluster): Promise<void> {
  heading('The policies of the platform and of two teams, from policies/');
  await show(cluster, ['get', 'platformagentpolicies,agentpolicies', '-A']);
  for (const { file, as, admitted, title } of EXAMPLES) {
    heading(title);
    await show(cluster, ['apply', '--as', as, '-f', file], admitted);
  }
}

async function tourOutcome(cluster: DevCluster): Promise<void> {
  const { admin } = cluster;
  const [namespace, name] = ['team1', 'eager-reviewer'];
  const labelSelector = `${LABEL.request}=${name}`;
  await until(
    'the Deployment',
    async () => (await admin.list({ resource: deployments, namespace, labelSelector }))[0],
  );
  const request = await admin.get(requests, { namespace, name });

  heading(`Admission recorded who asked for ${name} and what it got, and signed that`);
  const annotations = request?.metadata.annotations ?? {};
  print([STAMPED.requester, STAMPED.scope].map((key) => `${key}: ${annotations[key] ?? ''}`));
  print([`${STAMPED.stamp}: ${annotations[STAMPED.stamp]?.slice(0, 60) ?? ''}…`]);

  heading('The reconciler verified the signature and wrote status.admitted');
  printJson((request?.status as { admitted: unknown }).admitted);

  heading('From that alone it made the workload');
  await show(cluster, [
    'get',
    'deployment,service,serviceaccount,networkpolicy',
    '-n',
    namespace,
    '-l',
    labelSelector,
  ]);
  await show(cluster, ['get', 'dar', '-n', namespace]);
}

async function tourSpawn(cluster: DevCluster): Promise<void> {
  const { admin, gatewayUrl } = cluster;
  const parent = { namespace: 'team1', name: 'research-orchestrator' };
  const { namespace } = parent;
  await admin.apply(serviceAccounts, { metadata: parent });
  const authProvider = { token: () => accountToken(admin, parent, { audiences: [AUDIENCE] }) };
  const client = new Client({ name: parent.name, version: '1' });
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', gatewayUrl), { authProvider }));

  heading(`The agent ${parent.name}, which has no Kubernetes rights, calls spawn_subagent over MCP`);
  const input = {
    task: { prompt: 'Research carbon tariffs.' },
    agent: { workloadType: 'job', image: 'ghcr.io/example/researcher:1' },
    delegation: { requestedCapabilities: ['web.search', 'github.issues.read'] },
    execution: { mode: 'background' },
  };
  printJson(input);
  const answer = await client.callTool({ name: 'spawn_subagent', arguments: input });
  await client.close();
  const { requestName, message, admitted, dropped } = answer.structuredContent as Report;
  if (answer.isError) throw new Error(message);

  heading('Its child gets only what the parent may pass on');
  printJson({ requestName, capabilities: admitted?.capabilities, dropped });
  const labelSelector = `${LABEL.parentAgent}=${parent.name}`;
  await until('the Job', async () => (await admin.list({ resource: jobs, namespace, labelSelector }))[0]);
  await show(cluster, ['get', 'dar,job', '-n', namespace, '-l', labelSelector]);
}

function tourOffline(): void {
  for (const { file, as, admitted, title } of EXAMPLES) {
    heading(title);
    const args = ['check', '-p', 'policies', '-f', file, '--as', as];
    prompt(['remit', ...args]);
    const { status } = spawnSync(process.execPath, [REMIT, ...args], { stdio: 'inherit' });
    if (status !== (admitted ? 0 : 1)) process.exitCode = 1;
  }
}

try {
  console.error('Starting etcd, kube-apiserver, kube-controller-manager and Remit');
  const options = {
    dir: resolve(process.argv[2] ?? '.remit'),
    remit: REMIT,
    policies: 'policies',
  };
  await withCluster(options, async (cluster, interrupted) => {
    await tourAdmission(cluster);
    await tourOutcome(cluster);
    await tourSpawn(cluster);
    if (!process.stdin.isTTY || !process.stdout.isTTY) return;
    print(['', instructions(cluster)]);
    await interrupted;
  });
} catch (error) {
  console.error(messageOf(error));
  if (error instanceof MissingPrograms) {
    console.error('\nWithout a cluster, `remit check` makes the same decisions.');
    tourOffline();
  } else process.exitCode = 1;
}
// An interrupted tour may still be waiting for the cluster.
process.stdout.write('', () => process.exit());
