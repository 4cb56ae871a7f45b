import { dirname, isAbsolute, join, resolve } from 'node:path';
import type { Command } from 'commander';
import type { RuleRef } from '../analysis/coverage.ts';
import { unknownNames } from '../analysis/expectation.ts';
import { compileNevers, type Nevers } from '../analysis/never.ts';
import { policiesOf, type Placed, type PolicySet } from '../analysis/policy-set.ts';
import { parseSuite, SUITE_KIND, type Suite } from '../analysis/suite.ts';
import { sortedSet } from '../api/lists.ts';
import {
  isPolicy,
  namespacePolicies,
  namespaces,
  platformPolicies,
  type Resource,
} from '../api/resources.ts';
import { messageOf } from '../api/text.ts';
import type { Policy } from '../policy/compile.ts';
import { describeProblems, readDocuments, type Document } from './documents.ts';
import { fail } from './objects.ts';
import { viewOfDocuments } from './policy-files.ts';

/** One set of policies, and the suites that are about it. */
export interface SuiteFiles {
  set: PolicySet;
  suites: (Suite & { document: Document; nevers: Nevers })[];
  sourceOf: (policy: Policy) => Placed & { document: Document };
}

export interface SuiteOptions {
  namespace: string;
  output: 'text' | 'json';
}

export const addSuiteArguments = (command: Command): Command =>
  command
    .argument('<path...>', 'policies and suites: files, folders, or - for standard input')
    .option('-n, --namespace <name>', 'the namespace of objects and cases that name none', 'default');

/** Reads the paths, and what their suites list under `policies`. Throws if any policy or suite is invalid. */
export async function readSuiteFiles(paths: readonly string[], namespace: string): Promise<SuiteFiles> {
  const documents = await readDocuments(paths);
  const suites = documents
    .filter(({ value }) => value.kind === SUITE_KIND)
    .map((document) => {
      const { value, problems } = parseSuite(document.value, namespace);
      if (!value) fail(document, ...problems);
      return { ...value, document, nevers: compileNevers(value) };
    });
  const { view, objects } = await viewOfDocuments(
    [...documents, ...(await listedBy(suites, documents))],
    namespace,
  );

  const ofKind = ({ kind }: Resource) =>
    objects.flatMap(({ object }) => (object.kind === kind ? object.metadata : []));
  const defined = new Set(ofKind(namespaces).map(({ name }) => name));
  const withPolicies = ofKind(namespacePolicies).flatMap((metadata) => metadata.namespace ?? []);
  const set = { view, defined, namespaces: sortedSet([...defined, ...withPolicies]) };
  if (policiesOf(set).length === 0) {
    const advice =
      suites.length > 0 ? "; name their files too, or list them in the suite's spec.policies" : '';
    throw new Error(
      `${paths.join(', ')}: found no ${platformPolicies.kind} or ${namespacePolicies.kind}${advice}`,
    );
  }
  const faults = suites.flatMap(({ document, nevers, cases }) => {
    const problems = [
      ...nevers.problems,
      ...cases.flatMap((each) => unknownNames(each, view.policies(each.scenario.namespace))),
    ];
    return problems.length > 0 ? describeProblems(document, problems.slice(0, 20)) : [];
  });
  if (faults.length > 0) throw new Error(faults.join('\n'));

  const sources = new Map<Policy, Placed & { document: Document }>();
  for (const { object, document } of objects) {
    const { name, namespace } = object.metadata;
    if (!isPolicy(object)) continue;
    const tiers = view.policies(namespace ?? '');
    const policy = tiers[namespace ? 'namespace' : 'platform'].find((each) => each.name === name);
    if (policy) sources.set(policy, { policy, namespace, document });
  }
  return { set, suites, sourceOf: (policy) => sources.get(policy) as Placed & { document: Document } };
}

async function listedBy(suites: SuiteFiles['suites'], known: readonly Document[]): Promise<Document[]> {
  const seen = new Set(known.map(({ file }) => resolve(file)));
  const listed: Document[] = [];
  for (const { document, policies } of suites) {
    for (const [index, entry] of policies.entries()) {
      const path = isAbsolute(entry) ? entry : join(dirname(document.file), entry);
      if (seen.size === seen.add(resolve(path)).size) continue;
      const found = await readDocuments([path === '-' ? './-' : path]).catch((error: unknown) =>
        fail(document, { path: ['spec', 'policies', index], message: messageOf(error) }),
      );
      listed.push(...found);
    }
  }
  return listed;
}

/** A rule by its name and its place. */
export function describeRule({ policy, list, name }: RuleRef, { sourceOf }: SuiteFiles) {
  const { document, namespace = null } = sourceOf(policy);
  const index = policy.spec[list]?.findIndex((rule) => rule.name === name) ?? 0;
  const { file, line } = document.locate(['spec', list, index]);
  return { file, line, tier: policy.tier, namespace, policy: policy.name, list, rule: name };
}

export const ruleLine = ({ file, line, policy, list, rule }: ReturnType<typeof describeRule>): string =>
  `  ${file}:${line}: ${list} rule ${rule} of ${policy}`;
