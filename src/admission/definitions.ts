import { refusal, type Reason } from '../api/decision.ts';
import { fieldName, type Problem } from '../api/parse.ts';
import { overriddenValues, problemsOf } from '../policy/authoring.ts';
import { compilePolicy } from '../policy/compile.ts';
import { compileProject, nameClash } from '../policy/project.ts';
import { projects } from '../api/resources.ts';
import type { Admission } from './context.ts';
import { unless, type AdmissionRequest, type Verdict } from './protocol.ts';

/** Every decision in a namespace looks at all its policies. */
const MAX_POLICIES_PER_NAMESPACE = 64;

const refuse = (reason: Reason, problems: Problem[]) =>
  unless(problems.map(({ path, message }) => refusal(reason, fieldName(path), message)));

export async function verifyPolicy(
  { caches: { view } }: Admission,
  { object, operation, namespace = '' }: AdmissionRequest,
): Promise<Verdict> {
  const policy = compilePolicy(object);
  const problems = await problemsOf(policy);
  if (
    operation === 'CREATE' &&
    view.policies(namespace).namespace.filter(({ name }) => name !== policy.name).length >=
      MAX_POLICIES_PER_NAMESPACE
  ) {
    problems.push({
      path: ['metadata', 'namespace'],
      message: `already has ${MAX_POLICIES_PER_NAMESPACE} policies; merge some`,
    });
  }
  return { ...refuse('PolicyError', problems), warnings: overriddenValues(policy, view.platformPolicies()) };
}

/** Projects are few and written rarely, so the others are read live: two that are applied together must not both pass. */
export async function verifyProject({ client }: Admission, { object }: AdmissionRequest): Promise<Verdict> {
  const project = compileProject(object);
  const others = (await client.list({ resource: projects })).map(compileProject);
  return refuse('InvalidRequest', [...project.problems, ...nameClash(project, others)]);
}
