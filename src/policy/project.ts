import { repeats } from '../api/lists.ts';
import { parse, type Path, type Problem } from '../api/parse.ts';
import { ProjectSpec, type Environment } from '../api/project.ts';
import { compareQuantities } from '../api/quantity.ts';
import type { EnvVar } from '../api/request.ts';
import type { KubeObject } from '../api/resources.ts';
import { didYouMean } from '../api/suggest.ts';
import { canonicalHost } from '../scope/hosts.ts';
import { parseImage } from '../scope/images.ts';

export interface Project {
  /** Of the object. */
  name: string;
  /** `ORGANIZATION/PROJECT`; empty if the spec could not be read. */
  qualifiedName: string;
  /** Absent if there are problems, so that an invalid project launches nothing. */
  spec?: ProjectSpec;
  problems: Problem[];
}

export function compileProject({ metadata: { name }, spec: written }: KubeObject): Project {
  const { value: spec, problems: unreadable } = parse(ProjectSpec, written, ['spec']);
  if (!spec) return { name, qualifiedName: '', problems: unreadable };

  const { catalogs = [], environments = [] } = spec;
  const slugs = catalogs.flatMap(({ agents }, catalog) =>
    agents.map((slug, index) => ({ slug, path: ['spec', 'catalogs', catalog, 'agents', index] })),
  );
  const twice = (key: 'catalogs' | 'environments', list: { name: string }[]) =>
    repeats(list, (entry) => entry.name).map((index) => ({
      path: ['spec', key, index, 'name'],
      message: 'is used twice; rename one',
    }));
  const known = new Set(slugs.map(({ slug }) => slug));
  const problems = [
    ...twice('catalogs', catalogs),
    ...twice('environments', environments),
    ...repeats(slugs, ({ slug }) => slug).map((index) => ({
      path: slugs[index]?.path ?? [],
      message: 'is listed twice, so its revision is ambiguous; keep one',
    })),
    ...environments.flatMap((environment, index) =>
      environmentProblems(environment, known, ['spec', 'environments', index]),
    ),
  ];
  return {
    name,
    qualifiedName: `${spec.organization}/${spec.name ?? name}`,
    spec: problems.length === 0 ? spec : undefined,
    problems,
  };
}

/** A problem if another project has the same qualified name. */
export function nameClash(project: Project, all: Iterable<Project>): Problem[] {
  const other = Iterator.from(all).find(
    ({ name, qualifiedName }) => name !== project.name && qualifiedName === project.qualifiedName,
  );
  if (!other || project.qualifiedName === '') return [];
  return [
    {
      path: ['spec', 'name'],
      message: `${project.qualifiedName} is already the qualified name of the AgentProject ${other.name}; choose another`,
    },
  ];
}

function environmentProblems(environment: Environment, slugs: ReadonlySet<string>, at: Path): Problem[] {
  const problems: Problem[] = [];
  const report = (path: Path, message: string) => problems.push({ path: [...at, ...path], message });
  const checkSlug = (slug: string, path: Path) => {
    if (!slugs.has(slug))
      report(
        path,
        `"${slug}" is in none of the catalogs${problems.length < 5 ? didYouMean(slug, [...slugs]) : ''}`,
      );
  };

  checkSlug(environment.agent, ['agent']);
  environment.subagents?.forEach((slug, index) => checkSlug(slug, ['subagents', index]));
  if (!parseImage(environment.image)) report(['image'], 'is not an image reference');
  const { requests, limits } = environment.resources;
  for (const key of ['cpu', 'memory'] as const) {
    if (compareQuantities(requests[key], limits[key]) > 0)
      report(['resources', 'requests', key], `is above its own limit of ${limits[key]}`);
  }
  environment.envVars?.forEach((variable, index) => {
    if (isEvidentSecret(variable))
      report(
        ['envVars', index, 'value'],
        'looks like a secret; put it in a Secret and use valueFrom.secretKeyRef',
      );
  });
  environment.delegation?.requestedEgress?.forEach((host, index) => {
    if (!canonicalHost(host))
      report(['delegation', 'requestedEgress', index], 'must be one host[:port] or IP address');
  });
  return problems;
}

const SECRET_NAME =
  /^(?!(MAX|MIN)_).*(SECRET|TOKEN|(\b|_)PASS|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(API|ACCESS|PRIVATE|SECRET)_?KEY)$/i;
/** A switch, a path, a file's name or a reference to another variable. */
const HARMLESS_VALUE =
  /^(|[Tt]rue|TRUE|[Ff]alse|FALSE|\/[-a-z.]*(\/[-\w./]*)?|[-\w./]+\.(json|pem|txt|ya?ml)|\$\(\w+\))$/;
/** Private keys, well-known token prefixes, JWTs, and URLs with a password. */
const SECRET_VALUE =
  /PRIVATE KEY-----|\b(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|AIza)[-\w]{16}|\b(AKIA|ASIA)[A-Z0-9]{16}|\beyJ[-\w]{8,512}\.eyJ|:\/\/[^\s:/@]{0,128}:(?!\$\()[^\s/@]{1,256}@/;

function isEvidentSecret({ name, value }: EnvVar): boolean {
  return (
    value !== undefined &&
    (SECRET_VALUE.test(value) || (SECRET_NAME.test(name) && !HARMLESS_VALUE.test(value)))
  );
}
