import { AUDIENCE } from '../../src/api/names.ts';
import {
  accessReviews,
  GROUP,
  type KubeObject,
  namespaces,
  requests,
  serviceAccounts,
} from '../../src/api/resources.ts';
import { applyAll } from '../../src/dev/apply.ts';
import { accountToken } from '../../src/dev/servers.ts';
import { until } from '../../src/dev/until.ts';
import { binding } from '../../src/install/rbac.ts';
import { connect, type KubeClient } from '../../src/kube/client.ts';

/** What tests do alike on the control-plane-only cluster and on the real node. */
export interface Access {
  /** A client that impersonates a user. */
  as: (user: string, groups?: string[]) => KubeClient;
  /** Applies objects of any kinds as the administrator, in order. */
  apply: (...objects: KubeObject[]) => Promise<void>;
  /** A new namespace, in which every authenticated user may make requests. Gives its name. */
  namespace: (options?: { prefix?: string; labels?: Record<string, string> }) => Promise<string>;
  /** Lets users approve the requests of a namespace. */
  grantApproval: (namespace: string, ...users: string[]) => Promise<void>;
  /** Makes the ServiceAccount if it is missing. The token is for the gateway, unless `audiences` says otherwise. */
  token: (namespace: string, account: string, spec?: Parameters<typeof accountToken>[2]) => Promise<string>;
}

export function accessTo({ admin, kubeconfig }: { admin: KubeClient; kubeconfig: string }): Access {
  /** Waits until the API server's authorizer has seen the binding. */
  async function grant(namespace: string, role: string, verb: string, kind: 'User' | 'Group', name: string) {
    const metadata = { namespace, name: `${role}-${name}` };
    await applyAll(admin, [binding(metadata, { kind: 'ClusterRole', name: role }, [{ kind, name }])]);
    const spec = {
      ...(kind === 'User' ? { user: name } : { groups: [name] }),
      resourceAttributes: { namespace, verb, group: GROUP, resource: requests.plural },
    };
    await until(`${name} to hold ${role}`, async () => {
      const review = await admin.create<{ status: { allowed: boolean } }>(accessReviews, { spec });
      return review.status.allowed;
    });
  }

  return {
    as: (as, asGroup) => connect({ kubeconfig, as, asGroup }),
    apply: (...objects) => applyAll(admin, objects),

    async namespace({ prefix = 'test', labels } = {}) {
      const { metadata } = await admin.create(namespaces, {
        metadata: { generateName: `${prefix}-`, labels },
      });
      await grant(metadata.name, 'remit-requester', 'create', 'Group', 'system:authenticated');
      return metadata.name;
    },

    async grantApproval(namespace, ...users) {
      for (const user of users) await grant(namespace, 'remit-approver', 'approve', 'User', user);
    },

    async token(namespace, name, spec) {
      const account = { namespace, name };
      if (!(await admin.get(serviceAccounts, account)))
        await admin.apply(serviceAccounts, { metadata: account });
      return accountToken(admin, account, { audiences: [AUDIENCE], ...spec });
    },
  };
}
