import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { sortedSet } from '../../src/api/lists.ts';
import type { Scope } from '../../src/api/manifest.ts';
import type { RequestSpec } from '../../src/api/request.ts';
import {
  API_VERSION,
  type KubeObject,
  namespacePolicies,
  platformPolicies,
  requests,
} from '../../src/api/resources.ts';
import { ROOT } from '../../test/support/run.ts';
import { range } from './rounds.ts';

/** A request, and what must be admitted of it. */
export interface Sample {
  user: string;
  object: KubeObject & { metadata: { namespace: string }; spec: RequestSpec };
  admitted: Scope;
}

function shipped(file: string, kind: string): KubeObject {
  const documents = parseAllDocuments(readFileSync(join(ROOT, 'policies', file), 'utf8'));
  const policy = documents
    .map((document) => document.toJS() as KubeObject)
    .find((each) => each.kind === kind);
  if (!policy) throw new Error(`policies/${file} has no ${kind}.`);
  return policy;
}

export const BASELINE = shipped('baseline.yaml', platformPolicies.kind);
const TEAM = shipped('team1.yaml', namespacePolicies.kind);

export const teamPolicy = (namespace: string): KubeObject => ({
  ...TEAM,
  metadata: { name: 'team', namespace },
});

/** Items that those two policies admit, and items that one or the other drops. */
const POOLS = {
  capabilities: {
    kept: ['web.search', 'text.summarize', 'github.pr.read', 'github.contents.read', 'github.issues.read'],
    dropped: ['github.admin', 'billing.refund', 'web.post'],
  },
  credentials: { kept: ['github-readonly-token'], dropped: ['prod-database', 'github-write-token'] },
  egress: {
    kept: ['api.github.com', 'en.wikipedia.org', 'de.wikipedia.org'],
    dropped: ['raw.githubusercontent.com', '169.254.169.254', 'example.com:8443'],
  },
  skills: { kept: ['security-review', 'summarizer'], dropped: ['deploy'] },
};

let serial = 0;

/** Seeded, so that every run sends the same requests. */
let state = 1;
const random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;

/** A code review under `BASELINE` and `teamPolicy`. No two are alike, and about half ask for something that is dropped. */
export function sample(namespace: string): Sample {
  const id = ++serial;
  const choose = ({ kept, dropped }: Record<'kept' | 'dropped', string[]>) => {
    const admitted = kept.filter(() => random() < 0.6);
    return { asked: [...admitted, ...dropped.filter(() => random() < 0.08)], admitted: sortedSet(admitted) };
  };
  const capabilities = choose(POOLS.capabilities);
  const credentials = choose(POOLS.credentials);
  const egress = choose(POOLS.egress);
  const skills = choose(POOLS.skills);
  const shared = {
    model: 'default-coding-model',
    workspace: `repo-${id % 97}`,
    workspaceAccess: 'readOnly',
  } as const;
  return {
    user: `user-${id % 50}`,
    object: {
      apiVersion: API_VERSION,
      kind: requests.kind,
      metadata: { name: `review-${id}`, namespace, labels: { app: 'reviews' } },
      spec: {
        mode: 'subagent',
        task: {
          prompt: `Review pull request ${id} for security issues. ${'Summarize each finding. '.repeat(id % 12)}`,
          context: { inline: { repository: `example/shop-${id % 97}`, pullRequest: id } },
        },
        agent: {
          workloadType: 'job',
          image: {
            containerImage: `ghcr.io/example/${id % 2 ? 'reviewer' : 'security-reviewer'}:1.${id % 40}`,
          },
          modelRef: shared.model,
          skills: skills.asked,
          resources: { limits: { cpu: `${500 + 100 * (id % 10)}m`, memory: '1Gi' } },
        },
        delegation: {
          requestedCapabilities: capabilities.asked,
          requestedCredentials: credentials.asked,
          requestedEgress: egress.asked,
          workspace: shared.workspace,
          workspaceAccess: shared.workspaceAccess,
        },
        execution: { timeoutSeconds: 300 + (id % 600) },
      },
    },
    admitted: {
      capabilities: capabilities.admitted,
      credentials: credentials.admitted,
      egress: egress.admitted,
      skills: skills.admitted,
      ...shared,
    },
  };
}

/** Like a sample, but it names no Secret, skill or claim, so it can run in an empty namespace. */
export function plainJob(namespace: string): Sample['object'] {
  const { object, admitted } = sample(namespace);
  const { workloadType, image } = object.spec.agent ?? {};
  const delegation = { requestedCapabilities: admitted.capabilities, requestedEgress: admitted.egress };
  return { ...object, spec: { ...object.spec, agent: { workloadType, image }, delegation } };
}

/** A request that is this part of the way to the limits on items, values and text. */
export function largeSample(namespace: string, part = 1): Sample {
  const { user, object, admitted } = sample(namespace);
  const { name } = object.metadata;
  const many = <T>(count: number, make: (index: number) => T) => range(Math.round(count * part)).map(make);
  const capabilities = many(256, (index) => `github.${name}-${index}.read`);
  const egress = many(256, (index) => `${name}-${index}.wikipedia.org`);
  const spec = {
    ...object.spec,
    task: {
      prompt: 'Review this. '.repeat(21_000 * part),
      context: { inline: Object.fromEntries(many(8900, (index) => [`key-${index}`, index])) },
    },
    agent: { ...object.spec.agent, envVars: many(256, (index) => ({ name: `V${index}`, value: name })) },
    delegation: { ...object.spec.delegation, requestedCapabilities: capabilities, requestedEgress: egress },
  };
  return {
    user,
    object: { ...object, spec },
    admitted: { ...admitted, capabilities: sortedSet(capabilities), egress: sortedSet(egress) },
  };
}
