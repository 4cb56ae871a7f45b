import {
  namespacePolicies,
  namespaces,
  platformPolicies,
  projects,
  type KubeObject,
} from '../../api/resources.ts';

const REPLACED = [platformPolicies.kind, namespacePolicies.kind, projects.kind];

/**
 * The objects in the order that an `Inventory` takes them, with drafts in place of the live ones of the same name. A draft's
 * Namespace only fills a gap: policy files often hold a bare one, which must not hide the live labels.
 */
export const withStandIns = (live: readonly KubeObject[], drafts: readonly KubeObject[]): KubeObject[] => [
  ...drafts.filter(({ kind }) => kind === namespaces.kind),
  ...live,
  ...drafts.filter(({ kind }) => REPLACED.includes(kind)),
];
