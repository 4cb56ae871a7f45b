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
  restore: `restore.${GROUP}`,
  creates: `creates.${GROUP}`,
  updates: `updates.${GROUP}`,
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
  `[object, oldObject].exists(o, o.?spec.orValue({}).exists(k, k != 'cancellation' && object.?spec[?k] != oldObject.?spec[?k]))`,
  `(${isCancelled('oldObject')} && !(${isCancelled('object')}))`,
  anyDiffers('annotations', ANNOTATION),
  anyDiffers('labels', LINEAGE_LABEL),
  `(!has(oldObject.metadata.deletionTimestamp) && ${hasFinalizer('oldObject')} && !(${hasFinalizer('object')}))`,
].join(' ||\n');

/** Which writes a webhook is called for. */
interface Reach {
  operations: string[];
  resources: string[];
  /** Match conditions, by name. */
  when?: Record<string, string>;
}

// Apart, so that a create does not pay the API server for a match condition that it always meets.
const CREATES: Reach = { operations: ['CREATE'], resources: [requests.plural] };
const UPDATES: Reach = {
  operations: ['UPDATE'],
  resources: [requests.plural],
  when: { 'touches-protected-fields': TOUCHES_PROTECTED_FIELDS },
};

/** Both configurations. `clientConfig` says how the API server reaches a path of the webhook. */
export function webhookConfigurations(
  systemNamespace: string,
  clientConfig: (path: string) => object,
): KubeObject[] {
  const webhook = (name: string, path: string, { operations, resources, when = {} }: Reach) => ({
    name,
    clientConfig: clientConfig(path),
    // `scope` is the default. Left out, it would make two tools that apply the same rules conflict.
    rules: [{ apiGroups: [GROUP], apiVersions: [VERSION], operations, resources, scope: '*' }],
    matchConditions: Object.entries(when).map(([name, expression]) => ({ name, expression })),
    failurePolicy: 'Fail',
    sideEffects: 'None',
    timeoutSeconds: 10,
    admissionReviewVersions: ['v1'],
  });
  const reinvoked = { reinvocationPolicy: 'IfNeeded' };
  const metadata = { name: WEBHOOK_CONFIGURATION };

  return [
    objectOf(mutatingWebhooks, metadata, {
      webhooks: [
        { ...webhook(WEBHOOK.stamp, '/mutate', CREATES), ...reinvoked },
        { ...webhook(WEBHOOK.restore, '/mutate', UPDATES), ...reinvoked },
      ],
    }),
    objectOf(validatingWebhooks, metadata, {
      webhooks: [
        webhook(WEBHOOK.creates, '/validate', CREATES),
        webhook(WEBHOOK.updates, '/validate', UPDATES),
        webhook(WEBHOOK.status, '/validate', {
          operations: ['UPDATE'],
          resources: [`${requests.plural}/status`],
          when: {
            'not-the-reconciler': `request.userInfo.username != '${componentUser('reconciler', systemNamespace)}'`,
          },
        }),
        webhook(WEBHOOK.policies, '/validate', {
          operations: ['CREATE', 'UPDATE'],
          resources: [platformPolicies.plural, namespacePolicies.plural, projects.plural],
          when: { 'changes-the-spec': "request.operation != 'UPDATE' || object.?spec != oldObject.?spec" },
        }),
      ],
    }),
  ];
}
