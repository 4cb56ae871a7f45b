import { z } from 'zod';
import { LOG_LEVELS } from '../runtime/logger.ts';

const object = z.strictObject;
const text = z.string();
const open = z.record(text, z.unknown());
const labels = z.record(text, text);
const pullPolicy = z.enum(['Always', 'IfNotPresent', 'Never']);
const PEM = /-----BEGIN CERTIFICATE-----/;

const server = {
  replicas: z.int().min(0).max(100),
  resources: open,
  extraArgs: z.array(text),
  extraEnv: z.array(open),
  extraVolumes: z.record(text, open),
};

const Values = object({
  image: object({
    repository: text.min(1),
    tag: text,
    digest: text.regex(/^(sha256:[0-9a-f]{64})?$/),
    pullPolicy,
    pullSecrets: z.array(text),
  }),
  crds: object({ install: z.boolean() }),
  tls: object({
    mode: z.enum(['self', 'certManager', 'secret']),
    certManager: object({ issuerRef: object({ name: text, kind: text, group: text }).partial() }),
    secret: object({ name: text, ca: text }),
  }).meta({
    if: { properties: { mode: { const: 'secret' } } },
    then: { properties: { secret: { properties: { name: { minLength: 1 }, ca: { pattern: PEM.source } } } } },
  }),
  certs: object({ schedule: text.min(1), settleSeconds: z.int().min(0).max(3600), resources: open }),
  webhook: object({ ...server, clientCA: text.regex(new RegExp(`^$|${PEM.source}`)) }),
  reconciler: object({ ...server, agentImagePullPolicy: pullPolicy }),
  gateway: object({ ...server, clusterRanges: z.array(z.union([z.cidrv4(), z.cidrv6()])) }),
  logLevel: z.enum(LOG_LEVELS),
  listenAddress: text.min(1),
  drainSeconds: z.int().min(0).max(600),
  podLabels: labels,
  podAnnotations: labels,
  nodeSelector: labels,
  tolerations: z.array(open),
  affinity: open,
  priorityClassName: text,
  runAsUser: z.int32().min(1).nullish(),
  monitoring: object({ serviceMonitor: z.boolean(), alerts: z.boolean(), labels }),
  // Helm adds this to a subchart's values.
  global: open.optional(),
});

/** The chart's values.schema.json. What each value means is in values.yaml. */
export const valuesSchema = (): object => z.toJSONSchema(Values, { target: 'draft-7' });
