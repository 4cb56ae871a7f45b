import { refusal, type Lineage, type Refusal } from '../api/decision.ts';
import type { Launch } from '../api/manifest.ts';
import type { Environment, ProjectSpec } from '../api/project.ts';
import type { RequestSpec } from '../api/request.ts';
import { didYouMean } from '../api/suggest.ts';
import { glob } from '../scope/pattern.ts';
import type { ClusterView } from './view.ts';

/** Something that a caller may launch: an environment, or a bare catalog entry for a Job of its own making. */
export interface Launchable {
  launch: Launch;
  template?: Environment;
}

export const qualifiedName = ({ organization, project, environment = '' }: Launch): string =>
  `${organization}/${project}/${environment}`;

/** The valid projects that list the lineage's first agent, or its workflow, as a member in this namespace. */
function memberships(
  view: ClusterView,
  namespace: string,
  { root, ancestors }: Lineage,
): (ProjectSpec & { name: string })[] {
  const member =
    ancestors[0]?.name ?? (root.type === 'workflow' && root.namespace === namespace ? root.name : undefined);
  if (member === undefined) return [];
  const all = [...view.projects()];
  return all.flatMap(({ name, qualifiedName, spec }) => {
    if (!spec?.members?.some((each) => each.namespace === namespace && glob(each.name)(member))) return [];
    const ambiguous = all.some((other) => other.name !== name && other.qualifiedName === qualifiedName);
    return ambiguous ? [] : { ...spec, name: spec.name ?? name };
  });
}

/** The slugs that the parent is held to. The first agent of a lineage, and a workflow, are held to none. */
function permittedSlugs(view: ClusterView, namespace: string, { ancestors }: Lineage): string[] | undefined {
  const launch = view.agent(namespace, ancestors.at(-1)?.name ?? '')?.launch;
  return launch?.subagents ?? (ancestors.length > 1 ? [] : undefined);
}

function entryOf(project: ProjectSpec & { name: string }, slug: string): Launch | undefined {
  const catalog = project.catalogs?.find(({ agents }) => agents.includes(slug));
  const { organization, name } = project;
  return (
    catalog && {
      organization,
      project: name,
      agent: slug,
      catalog: catalog.name,
      revision: catalog.revision,
      subagents: [],
    }
  );
}

function environmentsOf(project: ProjectSpec & { name: string }): Required<Launchable>[] {
  return (project.environments ?? []).flatMap((template) => {
    const { name, agent, harness, profile, subagents = [], maxConcurrent } = template;
    const entry = entryOf(project, agent);
    return entry
      ? { template, launch: { ...entry, environment: name, harness, profile, subagents, maxConcurrent } }
      : [];
  });
}

/** The environments that the parent of this lineage may launch. */
export function launchableEnvironments(
  view: ClusterView,
  namespace: string,
  lineage: Lineage,
): Required<Launchable>[] {
  const permitted = permittedSlugs(view, namespace, lineage);
  return memberships(view, namespace, lineage)
    .flatMap(environmentsOf)
    .filter(({ launch }) => permitted?.includes(launch.agent) ?? true);
}

/** What a request launches, if anything, or why it may not. */
export function resolveLaunch(
  view: ClusterView,
  namespace: string,
  lineage: Lineage,
  spec: RequestSpec,
): Partial<Launchable> | Refusal[] {
  const { environment, agent: { slug } = {} } = spec;
  const notAllowed = (message: string) => [
    refusal('EnvironmentNotAllowed', slug === undefined ? 'spec.environment' : 'spec.agent.slug', message),
  ];
  const permitted = permittedSlugs(view, namespace, lineage);
  const heldTo = `the parent may launch only the slugs that its environment lists under subagents (${permitted?.join(', ') || 'none'})`;

  if (environment === undefined && slug === undefined) {
    return view.agent(namespace, lineage.ancestors.at(-1)?.name ?? '')?.launch ? notAllowed(heldTo) : {};
  }
  const projects = memberships(view, namespace, lineage);
  let found: Launchable | undefined;
  if (environment === undefined) {
    const [launch, other] = projects.flatMap((project) => entryOf(project, slug ?? '') ?? []);
    if (!launch)
      return notAllowed(
        `no project of which the requester is a member in ${namespace} has this slug in its catalogs`,
      );
    if (other)
      return notAllowed(
        `the projects ${launch.project} and ${other.project} both have this slug; launch one of their environments instead`,
      );
    found = { launch };
  } else {
    const overrides = overridesOf(spec);
    if (overrides.length > 0) return overrides;
    const all = projects.flatMap(environmentsOf);
    found = all.find(({ launch }) => qualifiedName(launch) === environment);
    // The same answer whether or not it exists, so that nobody learns of the projects of others.
    const suggestion = didYouMean(
      environment,
      all.map(({ launch }) => qualifiedName(launch)),
    );
    if (!found)
      return notAllowed(
        `${environment} is not an environment of a valid project of which the requester is a member in ${namespace}${suggestion}`,
      );
  }
  if (permitted?.includes(found.launch.agent) === false) return notAllowed(heldTo);
  if (found.template?.serviceAccount === 'parent' && lineage.ancestors.length === 0) {
    return notAllowed("it runs on its parent's ServiceAccount, so only an agent can launch it");
  }
  return found;
}

function overridesOf({ mode, agent, delegation, materialization, execution }: RequestSpec): Refusal[] {
  const fields = {
    mode: mode === 'standalone' ? mode : undefined,
    agent,
    delegation,
    materialization,
    'execution.timeoutSeconds': execution?.timeoutSeconds,
    'execution.retries': execution?.retries,
  };
  return Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([field]) =>
      refusal(
        'EnvironmentNotAllowed',
        `spec.${field}`,
        "cannot override the environment's template; remove it",
      ),
    );
}

/** The template as a request like any other. */
export function expand(spec: RequestSpec, template: Environment): RequestSpec {
  const {
    name,
    agent: slug,
    image,
    imagePullSecret,
    harness,
    profile,
    subagents,
    maxConcurrent,
    serviceAccount,
    timeoutSeconds,
    retries = 0,
    delegation,
    ...settings
  } = template;
  return {
    ...spec,
    mode: 'subagent',
    agent: {
      ...settings,
      workloadType: 'job',
      slug,
      image: { containerImage: image, ...(imagePullSecret && { imagePullSecret }) },
    },
    // The parent's storage is its workspace, which a child that names none inherits.
    delegation: serviceAccount === 'parent' ? { workspaceAccess: 'readWrite', ...delegation } : delegation,
    execution: { ...spec.execution, timeoutSeconds, retries },
  };
}
