import { z } from 'zod';
import { dnsLabel, integer, labelValue, list, object, optional, quantity, text } from './fields.ts';
import { Agent, Delegation, Retries } from './request.ts';

const amounts = object({ cpu: quantity.describe('CPU.'), memory: quantity.describe('Memory.') });
const { envVars, skills, modelRef, command, args } = Agent.shape;

export const Environment = object({
  name: dnsLabel.describe('The last part of ORGANIZATION/PROJECT/ENVIRONMENT. It implies nothing.'),
  agent: labelValue.describe('The slug of an agent in the catalogs. The child reads it from REMIT_AGENT.'),
  harness: optional(labelValue, 'The harness to run it with. The child reads it from REMIT_HARNESS.'),
  profile: optional(labelValue, 'The profile to run it with. The child reads it from REMIT_PROFILE.'),
  subagents: optional(list(labelValue, 64), 'The slugs that the child may launch in turn. Default: none.'),
  image: text(512)
    .regex(/@sha256:[0-9a-f]{64}$/, 'must be pinned by digest, as NAME@sha256:…')
    .describe('The image, pinned by digest.'),
  imagePullSecret: Agent.shape.image.unwrap().shape.imagePullSecret,
  resources: object({
    requests: amounts.describe('What the scheduler reserves.'),
    limits: amounts.describe('The most that a run may use.'),
  }).describe("Compute resources, which count against the namespace's ResourceQuota."),
  timeoutSeconds: integer(1).describe('The time from materialization to result.'),
  retries: optional(Retries, 'How often a failed run may start again. Default: 0.'),
  envVars,
  skills,
  modelRef,
  command,
  args,
  delegation: optional(Delegation, 'What a run asks to hold. Both tiers and the parent still narrow it.'),
  maxConcurrent: optional(
    integer(1),
    'How many runs at once in one namespace. The rest wait. Default: no limit.',
  ),
  serviceAccount: optional(
    z.enum(['own', 'parent']),
    "own (default), or parent: share the parent's account and, unless delegation says otherwise, its workspace. Needs the feature sharedServiceAccount.",
  ),
});

export const ProjectSpec = object({
  organization: dnsLabel.describe('The first part of ORGANIZATION/PROJECT/ENVIRONMENT.'),
  name: optional(dnsLabel, 'The second part, if two organizations use the same one. Default: metadata.name.'),
  members: optional(
    list(
      object({
        namespace: dnsLabel.describe('Its namespace, the only one where its runs take place.'),
        name: text(253).describe(
          'Its ServiceAccount, or a pattern such as dyn-orchestrator-* for a dynamic agent.',
        ),
      }),
      2048,
    ),
    'The agents and workflows that may launch the environments. Default: nobody.',
  ),
  catalogs: optional(
    list(
      object({
        name: dnsLabel.describe('The name of the catalog.'),
        revision: z
          .string()
          .regex(
            /^([0-9a-f]{40}|(sha256:)?[0-9a-f]{64})$/,
            'must be a full commit hash or a sha256 digest, not a branch or tag',
          )
          .describe('The immutable revision: a full commit hash or a sha256 digest.'),
        agents: list(labelValue, 1024).describe('The slugs of the agents in that revision.'),
      }),
      32,
    ),
    "The organization's catalogs of agents, as this project pins them.",
  ),
  environments: optional(list(Environment, 128), 'Named templates of Jobs.'),
}).describe('Job templates, and who may launch them.');

export type ProjectSpec = z.infer<typeof ProjectSpec>;
export type Environment = z.infer<typeof Environment>;
