import { isDeepStrictEqual } from 'node:util';
import { fieldName, type Problem } from '../api/parse.ts';
import { type KubeObject, namespacePolicies, platformPolicies, projects } from '../api/resources.ts';
import type { Condition } from '../api/status.ts';
import { isApiError, type KubeClient } from '../kube/client.ts';
import { problemsOf } from '../policy/authoring.ts';
import { compilePolicy } from '../policy/compile.ts';
import { compileProject, nameClash } from '../policy/project.ts';
import type { ClusterView } from '../resolve/view.ts';
import { no, withCondition, yes } from './status.ts';

const AUTHORED = [platformPolicies, namespacePolicies, projects];

const invalid = (problems: Problem[]) =>
  no('Invalid', problems.map(({ path, message }) => `${fieldName(path)}: ${message}`).join('\n'));

async function findingOn(object: KubeObject, view: ClusterView) {
  if (object.kind === projects.kind) {
    const project = compileProject(object);
    const problems = [...project.problems, ...nameClash(project, view.projects())];
    return problems.length > 0 ? invalid(problems) : yes('Valid', 'Its members can launch its environments.');
  }
  const policy = compilePolicy(object);
  const problems = await problemsOf(policy);
  if (problems.length > 0) return invalid(problems);
  return policy.enforced
    ? yes('Enforced', 'The policy is enforced.')
    : yes('Auditing', 'The policy only reports what it would change.');
}

/** Says on a policy or project whether it is valid. One that is not can be stored while the webhooks are missing. */
export async function reportReady(object: KubeObject, client: KubeClient, view: ClusterView): Promise<void> {
  const { name, namespace, resourceVersion, generation: observedGeneration } = object.metadata;
  const { conditions = [] } = (object.status ?? {}) as { conditions?: Condition[] };
  const status = {
    observedGeneration,
    conditions: withCondition(conditions, 'Ready', await findingOn(object, view), Date.now()).map((each) => ({
      ...each,
      observedGeneration,
    })),
  };
  const resource = AUTHORED.find(({ kind }) => kind === object.kind);
  if (!resource || isDeepStrictEqual(status, object.status)) return;
  try {
    await client.apply(
      resource,
      { metadata: { name, namespace, resourceVersion }, status },
      { subresource: 'status' },
    );
  } catch (error) {
    // The watch is about to bring the change.
    if (!isApiError(error, 404, 409)) throw error;
  }
}
