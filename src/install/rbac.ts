import { type Component, componentName, PUBLIC_KEYS } from '../api/names.ts';
import * as api from '../api/resources.ts';
import { CERTS, SECRET } from './key-store.ts';
import {
  clusterRoleBindings,
  clusterRoles,
  groupOf,
  mutatingWebhooks,
  objectOf,
  roleBindings,
  roles,
  validatingWebhooks,
} from './resources.ts';
import { WEBHOOK_CONFIGURATION } from './webhooks.ts';

interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

function may(verbs: string[], resources: api.Resource[], subresource?: string): Rule[] {
  return [...new Set(resources.map(groupOf))].map((group) => ({
    apiGroups: [group],
    resources: resources
      .filter((resource) => groupOf(resource) === group)
      .map(({ plural }) => (subresource ? `${plural}/${subresource}` : plural)),
    verbs,
  }));
}

const only = (names: string | string[], rules: Rule[]) =>
  rules.map((rule) => ({ ...rule, resourceNames: [names].flat() }));

const READ = ['get', 'list', 'watch'];
const WRITE = ['create', 'update', 'patch', 'delete'];

const policies = [api.platformPolicies, api.namespacePolicies, api.projects];

/** What a decision is made from. */
const decisionInputs = [
  ...may(READ, [...policies, api.ledgers, api.requests, api.namespaces]),
  ...only(api.SANDBOX_CRD, may(READ, [api.crds])),
];

export const workloadParts = [
  api.deployments,
  api.jobs,
  api.sandboxes('v1beta1'),
  api.services,
  api.serviceAccounts,
  api.configMaps,
  api.claims,
  api.networkPolicies,
  api.agentRuntimes,
  api.httpRoutes,
];

/** Each server's rights across the cluster. */
const CLUSTER_RULES: Record<Component, Rule[]> = {
  webhook: [...decisionInputs, ...may(['create'], [api.accessReviews])],
  reconciler: [
    ...decisionInputs,
    ...may(['update', 'patch', 'delete'], [api.requests]),
    ...may(['update', 'patch'], [api.requests, ...policies], 'status'),
    ...may(['update'], [api.requests], 'finalizers'),
    ...may(WRITE, [api.ledgers]),
    ...may(['list', 'watch', 'create'], [api.events]),
    ...may([...READ, ...WRITE], workloadParts),
    // Neither `update` nor `patch`: both answer with the Secret's content.
    ...may(['create', 'delete'], [api.secrets]),
    ...may([...READ, 'delete'], [api.pods]),
    ...may(['get'], [api.pods], 'log'),
    ...may(['get', 'create'], [api.pods], 'exec'),
    // The API server's addresses, for the NetworkPolicy of a run on a shared account.
    ...only('kubernetes', may(['get'], [api.endpointSlices])),
  ],
  gateway: [
    ...decisionInputs,
    ...may(['create', 'patch'], [api.requests]),
    ...may(['create'], [api.tokenReviews]),
    ...may(['get'], [api.configMaps]),
  ],
};

/** The rights of `remit certs`. RBAC cannot limit `create` to names. */
const CERTS_RULES = {
  cluster: only(WEBHOOK_CONFIGURATION, may(['get', 'patch'], [mutatingWebhooks, validatingWebhooks])),
  namespace: [
    ...may(['create'], [api.secrets, api.configMaps, api.leases]),
    ...only(Object.values(SECRET), may(['get', 'update'], [api.secrets])),
    ...only(PUBLIC_KEYS.configMap, may(['patch'], [api.configMaps])),
    ...only(CERTS, may(['get', 'update'], [api.leases])),
  ],
};

/** Roles for people. Each is also part of the built-in roles that it lists. */
const USER_ROLES: Record<string, { partOf: string[]; rules: Rule[] }> = {
  'remit-requester': {
    partOf: ['edit', 'admin'],
    rules: [...may([...READ, ...WRITE], [api.requests]), ...may(READ, [api.namespacePolicies])],
  },
  'remit-policy-author': {
    partOf: ['admin'],
    rules: may([...READ, ...WRITE], [api.namespacePolicies]),
  },
  'remit-approver': {
    partOf: [],
    rules: may([...READ, 'patch', 'approve'], [api.requests]),
  },
  'remit-auditor': {
    partOf: ['view'],
    rules: may(READ, [...policies, api.ledgers, api.requests, api.namespaces]),
  },
};

export interface Subject {
  kind: 'User' | 'Group' | 'ServiceAccount';
  name: string;
  namespace?: string;
}

/** Gives subjects a role, in one namespace or everywhere. */
export function binding(
  metadata: { name: string; namespace?: string },
  role: { kind: 'Role' | 'ClusterRole'; name: string },
  subjects: Subject[],
): api.KubeObject {
  return objectOf(metadata.namespace ? roleBindings : clusterRoleBindings, metadata, {
    roleRef: { apiGroup: groupOf(roles), ...role },
    subjects,
  });
}

function grant(metadata: { name: string; namespace?: string }, rules: Rule[], to: Subject): api.KubeObject[] {
  const role = objectOf(metadata.namespace ? roles : clusterRoles, metadata, { rules });
  return [
    role,
    binding(metadata, { kind: metadata.namespace ? 'Role' : 'ClusterRole', name: metadata.name }, [to]),
  ];
}

/** The servers' accounts and rights, and the roles for people. */
export function rbac(namespace: string): api.KubeObject[] {
  const account = (name: string): Subject => ({ kind: 'ServiceAccount', name, namespace });
  const reconciler = componentName('reconciler');
  return [
    ...Object.entries(CLUSTER_RULES).flatMap(([component, rules]) => {
      const name = componentName(component as Component);
      return [
        objectOf(api.serviceAccounts, { name, namespace }, {}),
        ...grant({ name }, rules, account(name)),
      ];
    }),
    ...grant(
      { name: reconciler, namespace },
      may(['get', 'create', 'update'], [api.leases]),
      account(reconciler),
    ),
    ...grant(
      { name: PUBLIC_KEYS.configMap, namespace },
      only(PUBLIC_KEYS.configMap, may(READ, [api.configMaps])),
      { kind: 'Group', name: 'system:authenticated' },
    ),
    objectOf(api.serviceAccounts, { name: CERTS, namespace }, {}),
    ...grant({ name: CERTS }, CERTS_RULES.cluster, account(CERTS)),
    ...grant({ name: CERTS, namespace }, CERTS_RULES.namespace, account(CERTS)),
    ...Object.entries(USER_ROLES).map(([name, { partOf, rules }]) => {
      const labels = Object.fromEntries(
        partOf.map((role) => [`${groupOf(roles)}/aggregate-to-${role}`, 'true']),
      );
      return objectOf(clusterRoles, { name, labels }, { rules });
    }),
  ];
}
