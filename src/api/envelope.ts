import { z } from 'zod';
import { dnsLabel, object, objectName, text } from './fields.ts';
import { parse, type Parsed } from './parse.ts';
import type { KubeObject } from './resources.ts';

const strings = z.record(z.string(), z.string('must be text; put it in quotes'));
const setByTheServer = z.unknown().optional();

const Metadata = object({
  name: objectName.optional(),
  generateName: text(253).optional(),
  namespace: dnsLabel.optional(),
  labels: strings.optional(),
  annotations: strings.optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(z.unknown()).optional(),
  uid: setByTheServer,
  resourceVersion: setByTheServer,
  generation: setByTheServer,
  selfLink: setByTheServer,
  creationTimestamp: setByTheServer,
  deletionTimestamp: setByTheServer,
  deletionGracePeriodSeconds: setByTheServer,
  managedFields: setByTheServer,
}).refine(({ name, generateName }) => name ?? generateName, 'needs a name or a generateName');

const Envelope = object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: Metadata,
  spec: z.unknown().optional(),
  status: z.unknown().optional(),
});

/** Checks what the API server would check of an object from a file: all but its spec and status. */
export function parseEnvelope(document: Record<string, unknown>): Parsed<KubeObject> {
  const { spec, status, ...head } = document;
  const { value, problems } = parse(Envelope, head, []);
  if (!value) return { problems };
  return { value: { ...value, metadata: { name: '', ...value.metadata }, spec, status } as KubeObject };
}

/** Kubernetes' own alphabet for suffixes, which spells no words. */
const SUFFIX_ALPHABET = 'bcdfghjklmnpqrstvwxz2456789';
const SUFFIX_LENGTH = 6;

/** A name for `generateName`, within 63 characters. `pick` chooses a number below its argument; without it, a trial gets the same name each time. */
export function generatedName(prefix: string, pick = (below: number) => below - 1): string {
  const suffix = Array.from({ length: SUFFIX_LENGTH }, () =>
    SUFFIX_ALPHABET.charAt(pick(SUFFIX_ALPHABET.length)),
  );
  return prefix.slice(0, 63 - SUFFIX_LENGTH) + suffix.join('');
}
