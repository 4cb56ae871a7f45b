import type { Command } from 'commander';
import { explain } from '../analysis/explain.ts';
import { describeDrop, describeRefusal } from '../api/decision.ts';
import { generatedName, parseEnvelope } from '../api/envelope.ts';
import { valueAt } from '../api/parse.ts';
import { DEFAULT_SYSTEM_NAMESPACE } from '../api/names.ts';
import { requests } from '../api/resources.ts';
import { printable } from '../api/text.ts';
import { refused } from '../policy/decide.ts';
import { impersonated, type UserInfo } from '../resolve/caller.ts';
import { invalid, reviewCreate, type ReviewContext } from '../resolve/review.ts';
import { readDocuments, type Document } from './documents.ts';
import { explanationLines } from './explanation.ts';
import { fail, resourceOf } from './objects.ts';
import { collect } from './option-values.ts';
import { outputOption, print, printJson, styled } from './output.ts';
import { readPolicyFiles } from './policy-files.ts';

interface Options {
  policies: string[];
  filename: string[];
  as: string;
  asGroup?: string[];
  namespace?: string;
  explain?: boolean;
  output: 'text' | 'json';
}

export function define(command: Command): void {
  command
    .requiredOption('-p, --policies <path...>', 'policies, and any Namespaces, projects and parent requests')
    .requiredOption('-f, --filename <path...>', 'requests: files, folders, or - for standard input')
    .requiredOption('--as <user>', 'the Kubernetes username of the requester')
    .option('--as-group <group>', 'a group of the requester; repeatable', collect)
    .option('-n, --namespace <name>', 'the namespace of objects that name none (default: "default")')
    .option('--explain', 'show what each tier said about each item, and what would admit it')
    .addOption(outputOption('text', 'json'))
    .action(check);
}

async function check(options: Options): Promise<void> {
  if (options.policies.includes('-') && options.filename.includes('-'))
    throw new Error('-p and -f cannot both read standard input');
  const { view } = await readPolicyFiles(options.policies, options.namespace);
  const documents = (await readDocuments(options.filename)).filter(
    (document) => resourceOf(document) === requests,
  );
  if (documents.length === 0) throw new Error(`${options.filename.join(', ')}: found no ${requests.kind}`);

  const user = impersonated(options.as, options.asGroup);
  const context = { view, now: Date.now(), systemNamespace: DEFAULT_SYSTEM_NAMESPACE };
  const answers = documents.map((document) => answer(document, user, context, options));
  if (options.output === 'json') printJson(answers.map(asJson));
  else print(answers.flatMap(asText));
  if (answers.some(({ review }) => !review.allowed)) process.exitCode = 1;
}

function answer(document: Document, user: UserInfo, context: ReviewContext, options: Options) {
  const stated = options.namespace;
  const written = (key: string) => {
    const value = valueAt(document.value, ['metadata', key]);
    return typeof value === 'string' ? value : undefined;
  };
  const name = written('name') ?? generatedName(written('generateName') ?? '');
  const namespace = written('namespace') ?? stated ?? 'default';
  if (stated !== undefined && stated !== namespace) {
    fail(document, {
      path: ['metadata', 'namespace'],
      message: `does not match -n ${stated}; leave one of them out`,
    });
  }
  const { value, problems } = parseEnvelope(document.value);
  const review = value
    ? reviewCreate({ metadata: { ...value.metadata, name, namespace }, spec: value.spec }, user, context)
    : { ...refused(problems.map(invalid)), audit: [] };
  const items = options.explain && explain(review, context.view.policies(namespace));
  return { name, namespace, file: document.file, review, items };
}

type Answer = ReturnType<typeof answer>;

function asJson({ name, namespace, review, items }: Answer) {
  const { allowed, dropped, refusals, warnings, audit } = review;
  return {
    name,
    namespace,
    allowed,
    admitted: allowed ? review.manifest.scope : null,
    dropped,
    refusals,
    warnings: [...warnings, ...audit],
    ...(allowed && review.approvals.length > 0 && { approvals: review.approvals }),
    ...(items && { items }),
  };
}

function asText({ name, namespace, file, review, items }: Answer): string[] {
  const row = (style: Parameters<typeof styled>[0], label: string, text: string) =>
    `  ${styled(style, label.padEnd(16))} ${printable(text)}`;
  const verdict = !review.allowed
    ? styled('red', 'refused')
    : review.dropped.length > 0
      ? styled('yellow', 'narrowed')
      : styled('green', 'admitted');
  const held = Object.entries(review.allowed ? review.manifest.scope : {})
    .map(([kind, items]) => [kind, [items].flat().join(', ')] as const)
    .filter(([, items]) => items !== '' && items !== 'none');
  return [
    `${styled('bold', `${namespace}/${name}`)}: ${verdict} ${styled('dim', `(${file})`)}`,
    ...held.map(([kind, items]) => row('dim', kind, items)),
    ...review.refusals.map((each) => `  ${styled('red', describeRefusal(each))}`),
    ...(review.allowed ? review.dropped : []).map((each) => row('yellow', 'dropped', describeDrop(each))),
    ...(review.allowed ? review.approvals : []).map(({ rule, count }) =>
      row('cyan', 'needs approval', `${count} under ${rule}`),
    ),
    ...[...review.warnings, ...review.audit].map((each) => row('yellow', 'warning', each)),
    ...(items ? ['', ...explanationLines(items, namespace), ''] : []),
  ];
}
