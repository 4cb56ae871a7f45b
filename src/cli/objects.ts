import { parseEnvelope } from '../api/envelope.ts';
import type { Problem } from '../api/parse.ts';
import {
  agentRuntimes,
  GROUP,
  ledgers,
  namespacePolicies,
  namespaces,
  platformPolicies,
  projects,
  requests,
  type KubeObject,
  type Resource,
} from '../api/resources.ts';
import { didYouMean } from '../api/suggest.ts';
import { describeProblems, type Document } from './documents.ts';

const READ = [requests, platformPolicies, namespacePolicies, projects, ledgers, namespaces];

/** In Remit's API group, and of no concern to a decision. */
const PASSED_OVER = [agentRuntimes.kind, 'AgentCard', 'PolicyTest'];

export function fail(document: Document, ...problems: Problem[]): never {
  throw new Error(describeProblems(document, problems));
}

/**
 * Which of Remit's kinds a document is. Other kinds, which share folders with them, are passed over; a misspelt kind or
 * version is an error, since a policy that is silently left out would give a wrong answer.
 */
export function resourceOf(document: Document): Resource | undefined {
  const { kind, apiVersion } = document.value;
  if (typeof kind !== 'string') fail(document, { path: ['kind'], message: 'is required' });
  const resource = READ.find((each) => each.kind === kind);
  if (resource && resource.apiVersion !== apiVersion)
    fail(document, { path: ['apiVersion'], message: `must be ${resource.apiVersion} for a ${kind}` });
  if (!resource && String(apiVersion).startsWith(GROUP) && !PASSED_OVER.includes(kind)) {
    fail(document, {
      path: ['kind'],
      message: `unknown kind "${kind}"${didYouMean(kind, [...READ.map((each) => each.kind), 'PolicyTest'])}`,
    });
  }
  return resource;
}

/** The document as an object of the resource, in `namespace` if it names none. */
export function objectOf(document: Document, resource: Resource, namespace: string): KubeObject {
  const { value, problems } = parseEnvelope(document.value);
  if (!value) fail(document, ...problems);
  return {
    ...value,
    metadata: {
      ...value.metadata,
      namespace: resource.namespaced ? (value.metadata.namespace ?? namespace) : undefined,
    },
  };
}
