import type { Scope } from '../api/manifest.ts';
import type { Summary } from './summary.ts';

// The dashboard's page runs this file too, so it imports only types.

/** A requester, a request, or a request that is gone but still has descendants. */
export interface Branch {
  id: string;
  kind: 'requester' | 'request' | 'gone';
  label: string;
  request?: Summary;
  children: Branch[];
}

const compare = (a: string, b: string) => Number(a > b) - Number(a < b);

const oldestFirst = (a: Summary, b: Summary) =>
  compare(a.createdAt, b.createdAt) || compare(a.namespace, b.namespace) || compare(a.name, b.name);

/** One tree for each root requester. Parents are found by uid, so a new request under an old name adopts nobody. */
export function lineageForest(requests: Iterable<Summary>): Branch[] {
  const roots = new Map<string, Branch>();
  const branches = new Map<string, Branch>();

  function under(parent: Branch, uid: string, label: string): Branch {
    let branch = branches.get(uid);
    if (!branch) {
      branch = { id: uid, kind: 'gone', label, children: [] };
      branches.set(uid, branch);
      parent.children.push(branch);
    }
    return branch;
  }

  for (const request of [...requests].sort(oldestFirst)) {
    const label = request.root ?? 'unstamped';
    let parent = roots.getOrInsert(label, { id: label, kind: 'requester', label, children: [] });
    for (const { request: ancestor } of request.ancestors) {
      if (ancestor) parent = under(parent, ancestor.uid, ancestor.name);
    }
    Object.assign(under(parent, request.uid, request.name), { kind: 'request', request });
  }
  return [...roots.values()].sort((a, b) => compare(a.label, b.label));
}

/** A scope as words, in the order that people ask about them. */
export function scopeWords(scope: Scope): string[] {
  const { capabilities, credentials, egress, skills, model, workspace, workspaceAccess } = scope;
  return [
    ...capabilities,
    ...credentials.map((name) => `secret:${name}`),
    ...egress.map((host) => `host:${host}`),
    ...skills.map((name) => `skill:${name}`),
    ...(model === null ? [] : [`model:${model}`]),
    ...(workspace === null ? [] : [`workspace:${workspace}(${workspaceAccess})`]),
  ];
}

/** From the root down to the request's parent. */
export const lineageOf = ({ root, ancestors }: Summary): string[] => [
  root ?? 'unknown',
  ...ancestors.flatMap(({ request }) => request?.name ?? []),
];
