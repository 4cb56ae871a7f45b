import { isDeepStrictEqual } from 'node:util';
import { LedgerSpec } from '../api/ledger.ts';
import { parse, type Problem } from '../api/parse.ts';
import { isPolicy, ledgers, projects, requests, type KubeObject } from '../api/resources.ts';
import { RequestStatus } from '../api/status.ts';
import { problemsOf } from '../policy/authoring.ts';
import { nameClash } from '../policy/project.ts';
import { Inventory } from '../resolve/inventory.ts';
import { describeProblems, readDocuments, type Document } from './documents.ts';
import { fail, objectOf, resourceOf } from './objects.ts';

export interface PolicyFiles {
  view: Inventory;
  /** The policies, Namespaces, projects, ledgers and requests that were read. */
  objects: { object: KubeObject; document: Document }[];
  /** Everything that was read, whatever its kind. */
  documents: Document[];
}

/** A cluster as `-p` describes it. Throws, listing every fault with its file and line, if the API server would refuse any of it. */
export async function readPolicyFiles(paths: readonly string[], namespace = 'default'): Promise<PolicyFiles> {
  return viewOfDocuments(await readDocuments(paths), namespace);
}

export async function viewOfDocuments(documents: Document[], namespace: string): Promise<PolicyFiles> {
  const found = new Map<string, PolicyFiles['objects'][number]>();
  for (const document of documents) {
    const resource = resourceOf(document);
    // A request that was never admitted is nobody's parent.
    if (!resource || (resource === requests && !document.value.status)) continue;
    const object = objectOf(document, resource, namespace);
    const problems = shapeProblems(object);
    if (problems.length > 0) fail(document, ...problems);

    const key = `${object.kind} ${[object.metadata.namespace, object.metadata.name].filter(Boolean).join('/')}`;
    const earlier = found.get(key);
    if (earlier && !isDeepStrictEqual(earlier.object, object)) {
      const { file, line } = earlier.document.locate([]);
      fail(document, {
        path: ['metadata', 'name'],
        message: `${key} is also defined, differently, at ${file}:${line}`,
      });
    }
    found.set(key, { object, document });
  }

  const objects = [...found.values()];
  const view = new Inventory(
    objects.map(({ object }) => object),
    { offline: true },
  );
  const faults: string[] = [];
  for (const { object, document } of objects) {
    const problems = await problemsIn(view, object);
    if (problems.length > 0) faults.push(describeProblems(document, problems));
  }
  if (faults.length > 0) throw new Error(faults.join('\n'));
  return { view, objects, documents };
}

function shapeProblems({ kind, metadata, spec, status }: KubeObject): Problem[] {
  if (metadata.name === '') return [{ path: ['metadata', 'name'], message: 'is required' }];
  if (kind === ledgers.kind) return parse(LedgerSpec, spec, ['spec']).problems ?? [];
  if (kind !== requests.kind) return [];
  return (
    RequestStatus.safeParse(status)
      .error?.issues.slice(0, 5)
      .map(({ path, message }) => ({ path: ['status', ...path], message })) ?? []
  );
}

async function problemsIn(
  view: Inventory,
  { kind, metadata: { name, namespace = '' } }: KubeObject,
): Promise<Problem[]> {
  if (kind === projects.kind) {
    const project = [...view.projects()].find((each) => each.name === name);
    return project ? [...project.problems, ...nameClash(project, view.projects())] : [];
  }
  if (!isPolicy({ kind })) return [];
  const tier = namespace ? view.policies(namespace).namespace : view.platformPolicies();
  const policy = tier.find((each) => each.name === name);
  return policy ? problemsOf(policy) : [];
}
