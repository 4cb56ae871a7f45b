import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../kube/client.ts';
import { campaign } from '../kube/leader.ts';
import { CERTS, type Upkeep } from './key-store.ts';
import { maintainCertificate, managedFrom, readConfigurations } from './serving-certificate.ts';
import { KEY_USES, maintainKeys } from './signing-keys.ts';

export const ROTATABLE = ['ca', 'certificate', 'stamp-keys', 'token-keys'] as const;
export type Rotatable = (typeof ROTATABLE)[number];

/** Helm creates the Job before the webhook configurations. */
const INSTALL_WAIT_SECONDS = 20;

export interface UpkeepOptions {
  namespace: string;
  rotate: Rotatable[];
  settleSeconds: number;
  report: (message: string) => void;
}

/** Creates what is missing, renews what is about to expire, and rotates what it is told to. */
export async function keepUp(
  client: KubeClient,
  { rotate, settleSeconds, ...rest }: UpkeepOptions,
): Promise<void> {
  const done = new AbortController();
  let failure: unknown;
  const onError = (error: unknown) => {
    failure = error;
    done.abort();
  };

  // Two runs at once could each withdraw an authority that the other relies on.
  await campaign(
    client,
    { namespace: rest.namespace, name: CERTS, signal: done.signal, onError },
    async (leading) => {
      const settle = () =>
        sleep(settleSeconds * 1000, undefined, { signal: leading }).catch(() => {
          throw new Error('Lost touch with the cluster. Run again, without --rotate, to finish.', {
            cause: failure,
          });
        });
      await maintain({ client, settle, ...rest }, rotate);
      done.abort();
    },
  );
  if (failure instanceof Error) throw failure;
}

async function maintain(upkeep: Upkeep, rotate: Rotatable[]): Promise<void> {
  const configurations = await waitForConfigurations(upkeep);
  const owner = managedFrom(configurations);
  const renew = { authority: rotate.includes('ca'), serving: rotate.includes('certificate') };
  if (owner !== undefined && owner !== upkeep.namespace) {
    throw new Error(
      `Remit is installed in ${owner}, not in ${upkeep.namespace}. Pass --system-namespace ${owner}.`,
    );
  }
  if (owner === undefined && (renew.authority || renew.serving)) {
    throw new Error(
      "The webhook's certificate is not Remit's to rotate: the chart's tls.mode is not `self`.",
    );
  }

  for (const [name, use] of Object.entries(KEY_USES)) {
    await maintainKeys(upkeep, use, rotate.includes(name as Rotatable));
  }
  if (owner !== undefined) await maintainCertificate(upkeep, configurations, renew);
}

async function waitForConfigurations(upkeep: Upkeep) {
  for (let waited = 0; waited < INSTALL_WAIT_SECONDS; waited++) {
    const configurations = await readConfigurations(upkeep);
    if (configurations) return configurations;
    await sleep(1000);
  }
  throw new Error("Remit's webhook configurations are not in this cluster. Install or upgrade the chart.");
}
