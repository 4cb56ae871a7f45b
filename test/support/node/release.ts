import { join } from 'node:path';
import { DEFAULT_SYSTEM_NAMESPACE } from '../../../src/api/names.ts';
import { namespacePolicies, namespaces } from '../../../src/api/resources.ts';
import { until } from '../../../src/dev/until.ts';
import { connect } from '../../../src/kube/client.ts';
import { ROOT, run } from '../run.ts';
import { image, pinnedImage } from './images.ts';

const namespace = DEFAULT_SYSTEM_NAMESPACE;

export const RESTRICTED = { 'pod-security.kubernetes.io/enforce': 'restricted' };

/** Installs or upgrades the chart, with default values apart from the images and `values`. */
export async function installRemit(values: Record<string, string | number> = {}): Promise<void> {
  const admin = connect();
  await admin.apply(namespaces, { metadata: { name: namespace, labels: RESTRICTED } });

  const [repository, digest] = pinnedImage('remit').split('@');
  const settings = Object.entries({
    'image.repository': repository,
    'image.digest': digest,
    // The node cannot pull the default one.
    'reconciler.extraArgs[0]': `--skill-fetcher-image=${image('busybox')}`,
    ...values,
  });
  await run('helm', [
    ...['upgrade', '--install', 'remit', join(ROOT, 'charts/remit'), `--namespace=${namespace}`],
    ...['--wait', '--wait-for-jobs', '--timeout=5m'],
    ...settings.map(([key, value]) => `--set=${key}=${String(value)}`),
  ]).catch(async (error: unknown) => {
    throw new Error(`Remit did not start.\n${await describeRemit()}`, { cause: error });
  });
  await webhookAnswers();
}

/** A ready pod takes a moment more to be reachable through its Service. */
export async function webhookAnswers(): Promise<void> {
  const admin = connect();
  const probe = { metadata: { namespace, name: 'probe' }, spec: {} };
  await until('the webhook to answer', () => admin.create(namespacePolicies, probe, { dryRun: true }));
}

/** Remit's pods and the ends of their logs, to explain a failure. */
async function describeRemit(): Promise<string> {
  const kubectl = (...args: string[]) => run('kubectl', ['-n', namespace, ...args]).catch(String);
  return (
    (await kubectl('get', 'pods')) +
    (await kubectl('get', 'events', '--field-selector=type=Warning')) +
    (await kubectl(
      'logs',
      '-l',
      'app.kubernetes.io/part-of=remit',
      '--prefix',
      '--tail=15',
      '--ignore-errors',
    ))
  );
}
