import { isDeepStrictEqual } from 'node:util';
import { census } from '../analysis/audit/census.ts';
import { matching, type Holder } from '../analysis/audit/holder.ts';
import { PolicyCheck } from '../analysis/audit/policy-check.ts';
import { withStandIns } from '../analysis/audit/stand-ins.ts';
import { digest } from '../api/digest.ts';
import { byName } from '../api/lists.ts';
import { valueAt } from '../api/parse.ts';
import type { StoredRequest } from '../api/request.ts';
import {
  isPolicy,
  namespacePolicies,
  namespaces,
  platformPolicies,
  requests,
  type KubeObject,
} from '../api/resources.ts';
import { isFinal } from '../api/status.ts';
import { connect } from '../kube/client.ts';
import { selectionsOf } from '../resolve/inventory.ts';
import type { Verifier } from '../signing/keys.ts';
import { findingLines, note, NOW, printHolders } from './audit-report.ts';
import type { AuditOptions } from './audit.ts';
import { chosenNamespace } from './cluster-options.ts';
import { readCluster } from './cluster-objects.ts';
import { readDocuments } from './documents.ts';
import { fail, objectOf, resourceOf } from './objects.ts';
import { counted, print } from './output.ts';
import { readPolicyFiles } from './policy-files.ts';
import type { Progress } from './progress.ts';
import { loadVerifier } from './public-keys.ts';

interface Source {
  objects: KubeObject[];
  verifier: Verifier;
  /** For a draft policy that names none. */
  namespace?: string;
}

/** Audits a cluster or an export. Resolves to whether all is well. */
export async function auditRequests(options: AuditOptions, progress: Progress): Promise<boolean> {
  const { filename, policies, output } = options;
  const { objects, verifier, namespace } = await (filename
    ? fromFiles(filename, options, progress)
    : fromCluster(options, progress));
  const drafts = policies ? await readDrafts(policies, namespace) : [];
  const stored = objects.filter(({ kind }) => kind === requests.kind) as StoredRequest[];
  const rules = withStandIns(objects, drafts).filter(({ kind }) => kind !== requests.kind);
  const comparable = !filename || rules.some(isPolicy);
  const check = comparable ? new PolicyCheck(rules, { preview: !!policies, now: Date.now() }) : undefined;

  const holders: Holder[] = [];
  for await (const batch of census(stored, verifier, check))
    progress.show(`Verifying requests: ${holders.push(...batch)} of ${stored.length}`);
  holders.sort((a, b) => byName({ name: a.namespace }, { name: b.namespace }) || byName(a, b));
  progress.clear();

  const matches = matching(options);
  const isShown = (holder: Holder) => matches(holder) && !(options.active && isFinal(holder.phase));
  const shown = holders.filter(isShown);
  // No filter hides a finding, since a forged request can claim anything about itself.
  const flawed = holders.filter(({ findings }) => findings.length > 0);
  printHolders(output, shown, NOW);
  if (output === 'table' && flawed.length > 0) print([...findingLines(flawed), '']);

  for (const { kind, metadata, spec } of drafts) {
    if (valueAt(spec, ['enforcement']) === 'audit')
      note(
        `warning: ${kind} ${metadata.name} is in audit mode, so it has no say. To preview it, take "enforcement: audit" out.`,
      );
  }
  if (!comparable) note('warning: the files hold no policy, so only stamps were checked.');
  const hidden = output === 'table' ? 0 : flawed.filter((holder) => !isShown(holder)).length;
  note(
    `${counted(holders.length, 'request')} checked, ${shown.length} shown, ${flawed.length} with findings${hidden > 0 ? ` (the filters hide ${hidden})` : ''}.`,
  );
  return flawed.length === 0;
}

async function readDrafts(paths: string[], namespace?: string): Promise<KubeObject[]> {
  const drafts = (await readPolicyFiles(paths, namespace)).objects.map(({ object }) => object);
  if (!drafts.some(isPolicy)) throw new Error(`${paths.join(', ')}: found no policy`);
  return drafts;
}

async function fromCluster(options: AuditOptions, progress: Progress): Promise<Source> {
  const client = connect(options);
  const namespace = chosenNamespace(options, client);
  const verifier = await loadVerifier(options, client);
  const rules = selectionsOf([platformPolicies, namespacePolicies, namespaces], namespace);
  const objects = await readCluster(client, [...rules, { resource: requests, namespace }], (count) =>
    progress.show(`Reading objects: ${count}`),
  );
  return { objects, verifier, namespace: namespace ?? client.namespace };
}

async function fromFiles(paths: string[], options: AuditOptions, progress: Progress): Promise<Source> {
  const { namespace } = options;
  const verifier = await loadVerifier(options);
  progress.show('Reading files');
  const found = new Map<string, KubeObject>();
  for (const document of await readDocuments(paths)) {
    const resource = resourceOf(document);
    if (!resource) continue;
    const object = objectOf(document, resource, namespace ?? 'default');
    const { kind, metadata } = object;
    // Exports may overlap. Copies that differ are all kept, so that a sound one cannot cover for a forged one.
    const key =
      kind === requests.kind ? digest(object) : `${kind} ${metadata.namespace ?? ''}/${metadata.name}`;
    const earlier = found.get(key) ?? object;
    if (!isDeepStrictEqual([earlier.spec, earlier.metadata.labels], [object.spec, metadata.labels]))
      fail(document, {
        path: ['metadata', 'name'],
        message: `${key} is also in these files, differently; give exports of one time`,
      });
    found.set(key, object);
  }
  const objects = [...found.values()];
  if (!objects.some(({ kind }) => kind === requests.kind))
    throw new Error(`${paths.join(', ')}: found no ${requests.kind}`);
  const within = ({ metadata }: KubeObject) => !namespace || (metadata.namespace ?? namespace) === namespace;
  return { objects: objects.filter(within), verifier, namespace };
}
