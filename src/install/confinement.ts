import { componentUser } from '../api/names.ts';
import { type KubeObject, pods, secrets } from '../api/resources.ts';
import { workloadParts } from './rbac.ts';
import { admissionPolicies, admissionPolicyBindings, groupOf, objectOf } from './resources.ts';

/**
 * The reconciler may start and enter pods in any namespace, and RBAC cannot leave one out. In Remit's own, a pod
 * could mount the private stamp keys. So the API server is told to refuse it there.
 */
export function confinement(namespace: string): KubeObject[] {
  const name = 'remit-system-namespace';
  const rule = (group: string, resource: string, operations = ['CREATE', 'UPDATE', 'DELETE']) => ({
    apiGroups: [group],
    apiVersions: ['*'],
    resources: [resource],
    operations,
    scope: 'Namespaced',
  });
  const policy = {
    failurePolicy: 'Fail',
    matchConstraints: {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      resourceRules: [
        ...[...workloadParts, secrets, pods].map((resource) => rule(groupOf(resource), resource.plural)),
        rule('', 'pods/exec', ['CONNECT']),
      ],
    },
    validations: [
      {
        expression: `request.userInfo.username != '${componentUser('reconciler', namespace)}'`,
        message: "Agents cannot run in Remit's own namespace, which holds its keys. Use another.",
        reason: 'Forbidden',
      },
    ],
  };
  return [
    objectOf(admissionPolicies, { name }, { spec: policy }),
    objectOf(admissionPolicyBindings, { name }, { spec: { policyName: name, validationActions: ['Deny'] } }),
  ];
}
