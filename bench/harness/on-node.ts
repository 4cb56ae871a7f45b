// The part of bench/job.ts that runs inside the test node. All sides use kubectl. It prints their times as JSON.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  API_VERSION,
  namespacePolicies,
  namespaces,
  platformPolicies,
  requests,
} from '../../src/api/resources.ts';
import { kubectlFor } from '../../src/dev/kubectl.ts';
import { connect } from '../../src/kube/client.ts';
import { image } from '../../test/support/node/images.ts';
import { stateFile } from '../../test/support/node/layout.ts';
import { interleave, timed } from './rounds.ts';

const kubeconfig = stateFile('admin.kubeconfig');
const admin = connect({ kubeconfig });
const { name: namespace } = (await admin.create(namespaces, { metadata: { generateName: 'bench-' } }))
  .metadata;
const allow = [{ name: 'shell', images: [image('busybox')], features: ['command'] }];
const match = `namespaceObject.metadata.name == '${namespace}'`;
await admin.create(platformPolicies, { metadata: { name: namespace }, spec: { match, allow } });
await admin.create(namespacePolicies, { metadata: { namespace, name: 'team' }, spec: { allow } });

async function kubectl(args: string[], input?: object): Promise<string> {
  const { status, stdout, stderr } = await kubectlFor('kubectl', kubeconfig)(['-n', namespace, ...args], {
    input,
  });
  assert.equal(status, 0, stderr);
  return stdout;
}

let count = 0;

/** `work` runs `echo NAME`, and gives the output. */
const echo = (work: (name: string) => Promise<string>) => async () => {
  const name = `echo-${++count}`;
  // The kubelet looks at its containers once a second. Each run would otherwise start just after a look.
  await sleep((count * 618) % 1000);
  return timed(async () => assert.equal((await work(name)).trim(), name));
};

const times = await interleave(
  { rounds: 15 },
  {
    remit: echo(async (name) => {
      const agent = {
        workloadType: 'job',
        image: { containerImage: image('busybox') },
        command: ['echo', name],
      };
      const spec = { mode: 'subagent', task: { prompt: 'Echo.' }, agent };
      await kubectl(['create', '-f', '-'], {
        apiVersion: API_VERSION,
        kind: requests.kind,
        metadata: { name },
        spec,
      });
      await kubectl(['wait', `dar/${name}`, '--for=jsonpath={.status.phase}=Completed', '--timeout=60s']);
      return kubectl(['get', `dar/${name}`, '-o=jsonpath={.status.result.content}']);
    }),
    kubectl: echo(async (name) => {
      await kubectl(['create', 'job', name, `--image=${image('busybox')}`, '--', 'echo', name]);
      await kubectl(['wait', `job/${name}`, '--for=condition=complete', '--timeout=60s']);
      return kubectl(['logs', `job/${name}`]);
    }),
    pod: echo(async (name) => {
      await kubectl(['run', name, `--image=${image('busybox')}`, '--restart=Never', '--', 'echo', name]);
      const exited = '--for=jsonpath={.status.containerStatuses[0].state.terminated.exitCode}=0';
      await kubectl(['wait', `pod/${name}`, exited, '--timeout=60s']);
      return kubectl(['logs', name]);
    }),
  },
);
await admin.delete(namespaces, { name: namespace });
await admin.delete(platformPolicies, { name: namespace });
console.log(JSON.stringify(times));
process.exit();
