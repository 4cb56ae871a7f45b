import { ANNOTATION, componentUser, FINALIZER, LINEAGE_LABEL } from '../api/names.ts';
import {
  GROUP,
  type KubeObject,
  namespacePolicies,
  platformPolicies,
  projects,
  requests,
  VERSION,
} from '../api/resources.ts';
import { mutatingWebhooks, objectOf, validatingWebhooks } from './resources.ts';

/** The name of both configurations. */
export const WEBHOOK_CONFIGURATION = 'remit';

/** As they appear in the API server's messages. */
export const WEBHOOK = {
  stamp: `stamp.${GROUP}`,
  requests: `requests.${GROUP}`,
  status: `status.${GROUP}`,
  policies: `policies.${GROUP}`,
} as const;

const anyDiffers = (field: string, keys: Record<string, string>) =>
  `[${Object.values(keys)
    .map((key) => `'${key}'`)
    .join(', ')}].exists(k, object.metadata.?${field}[?k] != oldObject.metadata.?${field}[?k])`;

const hasFinalizer = (object: string) => `'${FINALIZER}' in ${object}.metadata.?finalizers.orValue([])`;
const isCancelled = (object: string) => `${object}.?spec.?cancellation.?requested == optional.of(true)`;

/**
 * The API server evaluates this itself, and calls no webhook for any other update. That is what keeps cancelling
 * and deleting at work while the webhook is down.
 */
const TOUCHES_PROTECTED_FIELDS = [
  "request.operation != 'UPDATE'",
  `[object, oldObject].exists(o, o.?spec.orValue({}).exists(k, k != 'cancellation' && object.?spec[?k] != oldObject.?spec[?k]))`,
  `(${isCancelled('oldObject')} && !(${isCancelled('object')}))`,
  anyDiffers('annotations', ANNOTATION),
  anyDiffers('labels', LINEAGE_LABEL),
  `(!has(oldObject.metadata.deletionTimestamp) && ${hasFinalizer('oldObject')} && !(${hasFinalizer('object')}))`,
].join(' ||\n');

/** Both configurations. `clientConfig` says how the API server reaches a path of the webhook. */
export function webhookConfigurations(
  systemNamespace: string,
  clientConfig: (path: string) => object,
): KubeObject[] {
  const webhook = (name: string, path: string, resources: string[], when: Record<string, string>) => ({
    name,
    clientConfig: clientConfig(path),
    // `scope` is the default. Left out, it would make two tools that apply the same rules conflict.
    rules: [
      { apiGroups: [GROUP], apiVersions: [VERSION], operations: ['CREATE', 'UPDATE'], resources, scope: '*' },
    ],
    matchConditions: Object.entries(when).map(([name, expression]) => ({ name, expression })),
    failurePolicy: 'Fail',
    sideEffects: 'None',
    timeoutSeconds: 10,
    admissionReviewVersions: ['v1'],
  });
  const protectedFields = { 'touches-protected-fields': TOUCHES_PROTECTED_FIELDS };
  const metadata = { name: WEBHOOK_CONFIGURATION };

  return [
    objectOf(mutatingWebhooks, metadata, {
      webhooks: [
        {
          ...webhook(WEBHOOK.stamp, '/mutate', [requests.plural], protectedFields),
          reinvocationPolicy: 'IfNeeded',
        },
      ],
    }),
    objectOf(validatingWebhooks, metadata, {
      webhooks: [
        webhook(WEBHOOK.requests, '/validate', [requests.plural], protectedFields),
        webhook(WEBHOOK.status, '/validate', [`${requests.plural}/status`], {
          'not-the-reconciler': `request.userInfo.username != '${componentUser('reconciler', systemNamespace)}'`,
        }),
        webhook(
          WEBHOOK.policies,
          '/validate',
          [platformPolicies.plural, namespacePolicies.plural, projects.plural],
          { 'changes-the-spec': "request.operation != 'UPDATE' || object.?spec != oldObject.?spec" },
        ),
      ],
    }),
  ];
}
