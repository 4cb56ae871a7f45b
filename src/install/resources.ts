import type { Resource } from '../api/resources.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';
const ADMISSION = 'admissionregistration.k8s.io/v1';

const resource = (apiVersion: string, kind: string, namespaced = false): Resource => ({
  apiVersion,
  kind,
  plural: `${kind.toLowerCase().replace(/y$/, 'ie')}s`,
  namespaced,
});

export const clusterRoles = resource(RBAC, 'ClusterRole');
export const clusterRoleBindings = resource(RBAC, 'ClusterRoleBinding');
export const roles = resource(RBAC, 'Role', true);
export const roleBindings = resource(RBAC, 'RoleBinding', true);
export const mutatingWebhooks = resource(ADMISSION, 'MutatingWebhookConfiguration');
export const validatingWebhooks = resource(ADMISSION, 'ValidatingWebhookConfiguration');
export const admissionPolicies = resource(ADMISSION, 'ValidatingAdmissionPolicy');
export const admissionPolicyBindings = resource(ADMISSION, 'ValidatingAdmissionPolicyBinding');

export const groupOf = ({ apiVersion }: Resource): string => apiVersion.replace(/\/?[^/]*$/, '');

/** An object of the resource's kind. */
export const objectOf = <Body extends object>(
  { apiVersion, kind }: Resource,
  metadata: { name: string; namespace?: string; labels?: Record<string, string> },
  body: Body,
) => ({
  apiVersion,
  kind,
  metadata: { ...metadata, labels: { 'app.kubernetes.io/part-of': 'remit', ...metadata.labels } },
  ...body,
});
