import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { type KubeObject, namespaces } from '../api/resources.ts';
import { binding } from '../install/rbac.ts';
import type { Kubectl } from './kubectl.ts';

/**
 * Applies the folder's top-level files. Anyone may then make requests in the namespaces that they define,
 * and members of the group `approvers` may approve them.
 */
export async function applyExamples(kubectl: Kubectl, folder: string): Promise<void> {
  const files = (await readdir(folder)).filter((file) => file.endsWith('.yaml'));
  const texts = await Promise.all(files.map((file) => readFile(join(folder, file), 'utf8')));
  const objects = texts.flatMap((text) =>
    parseAllDocuments(text).flatMap((document) => (document.toJS() as KubeObject | null) ?? []),
  );
  const teams = objects.filter(({ kind }) => kind === namespaces.kind);
  const bindings = teams.flatMap(({ metadata }) =>
    Object.entries({ 'remit-requester': 'system:authenticated', 'remit-approver': 'approvers' }).map(
      ([name, group]) =>
        binding({ name, namespace: metadata.name }, { kind: 'ClusterRole', name }, [
          { kind: 'Group', name: group },
        ]),
    ),
  );
  const items = [...new Set([...teams, ...objects, ...bindings])];
  // With kubectl itself, so that applying an edited copy later needs no taking over of fields.
  const { status, stderr } = await kubectl(['apply', '-f', '-'], {
    input: { apiVersion: 'v1', kind: 'List', items },
  });
  if (status !== 0) throw new Error(`Cannot apply ${folder}: ${stderr.trim()}`);
}
