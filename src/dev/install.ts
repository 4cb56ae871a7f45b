import { DEFAULT_SYSTEM_NAMESPACE } from '../api/names.ts';
import {
  crds,
  type KubeObject,
  namespacePolicies,
  namespaces,
  requests,
  type Resource,
} from '../api/resources.ts';
import { messageOf } from '../api/text.ts';
import { confinement } from '../install/confinement.ts';
import { rbac } from '../install/rbac.ts';
import { publishStampKeys } from '../install/signing-keys.ts';
import { WEBHOOK, webhookConfigurations } from '../install/webhooks.ts';
import type { KubeClient } from '../kube/client.ts';
import type { KeySet } from '../signing/keys.ts';
import { applyAll } from './apply.ts';
import { until } from './until.ts';

const namespace = DEFAULT_SYSTEM_NAMESPACE;

export async function installCrds(admin: KubeClient, definitions: KubeObject[]): Promise<void> {
  await Promise.all(
    definitions.map(async (crd) => {
      await admin.apply(crds, crd);
      await until(`${crd.metadata.name} to be established`, async () => {
        const stored = await admin.get<{ status: { conditions: { type: string; status: string }[] } }>(
          crds,
          crd.metadata,
        );
        return stored?.status.conditions.some(
          ({ type, status }) => type === 'Established' && status === 'True',
        );
      });
    }),
  );
}

export async function installAccounts(admin: KubeClient, stampKeys: KeySet): Promise<void> {
  await admin.apply(namespaces, { metadata: { name: namespace } });
  await applyAll(admin, [...rbac(namespace), ...confinement(namespace)]);
  await publishStampKeys({ client: admin, namespace }, stampKeys);
}

/** Call it before the webhook starts: that the API server fails to reach it shows that a configuration is in force. */
export async function installWebhooks(admin: KubeClient, url: string, ca: string): Promise<void> {
  const caBundle = Buffer.from(ca).toString('base64');
  await applyAll(
    admin,
    webhookConfigurations(namespace, (path) => ({ url: url + path, caBundle })),
  );

  const inForce = (webhook: string, resource: Resource) =>
    until(`the API server to call ${webhook}`, () =>
      admin.create(resource, { metadata: { namespace, name: 'probe' }, spec: {} }, { dryRun: true }).then(
        () => false,
        (error: unknown) => messageOf(error).includes(`failed calling webhook "${webhook}"`),
      ),
    );
  await Promise.all([inForce(WEBHOOK.stamp, requests), inForce(WEBHOOK.policies, namespacePolicies)]);
}
