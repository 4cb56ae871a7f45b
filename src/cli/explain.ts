import type { Command } from 'commander';
import { scopeLines } from '../analysis/expectation.ts';
import { explain } from '../analysis/explain.ts';
import { recorded } from '../analysis/recorded.ts';
import { fieldName } from '../api/parse.ts';
import { describeDrop, describeRefusal, identityRef } from '../api/decision.ts';
import type { StoredRequest } from '../api/request.ts';
import { requests } from '../api/resources.ts';
import { printable } from '../api/text.ts';
import { refused } from '../policy/decide.ts';
import { Inventory } from '../resolve/inventory.ts';
import { parseSpec, reviewAs } from '../resolve/review.ts';
import { decideAgain } from '../resolve/revocation.ts';
import type { ClusterView } from '../resolve/view.ts';
import { readStamp } from '../signing/stamp.ts';
import { addClusterOptions, type ClusterOptions } from './cluster-options.ts';
import { explanationLines } from './explanation.ts';
import { objectOf, resourceOf } from './objects.ts';
import { outputOption, print, printJson, styled } from './output.ts';
import { readPolicyFiles } from './policy-files.ts';

interface Options extends ClusterOptions {
  namespace?: string;
  filename?: string[];
  output: 'text' | 'json';
}

interface Found {
  view: ClusterView;
  request: StoredRequest;
}

export function define(command: Command): void {
  addClusterOptions(command)
    .argument('<name>', `the ${requests.kind}`)
    .option('-n, --namespace <name>', "its namespace (default: the context's, or any in the files)")
    .option(
      '-f, --filename <path...>',
      'read exported requests, policies and Namespaces instead of a cluster',
    )
    .addOption(outputOption('text', 'json'))
    .action(run);
}

async function run(
  name: string,
  { namespace: stated, filename, output, ...cluster }: Options,
): Promise<void> {
  const { view, request } = await (filename
    ? inFiles(name, stated, filename)
    : inCluster(name, stated, cluster));
  const { namespace } = request.metadata;
  const { lineage, scope, dropped, status, decision } = reconsider(request, view, Date.now());
  const items = explain(decision, view.policies(namespace));
  const { phase = null, revoked = [] } = status;
  const requester = identityRef(lineage.root);
  const parents = lineage.ancestors.map((ancestor) => ancestor.name);
  const { refusals } = decision;

  if (output === 'json') {
    printJson({
      name,
      namespace,
      phase,
      requester,
      parents,
      admitted: scope,
      dropped,
      revoked,
      refusals,
      items,
    });
    return;
  }
  const held = scopeLines(scope);
  const section = (title: string, lines: string[]) =>
    lines.length > 0 ? ['', title, ...lines.map((line) => `  ${printable(line)}`)] : [];
  print([
    `${styled('bold', `${namespace}/${name}`)}: ${printable([phase ?? 'no status yet', `for ${[requester, ...parents].join(' > ')}`].join(', '))}`,
    ...section('Admitted with:', held.length > 0 ? held : ['nothing']),
    ...section('Dropped at admission:', dropped.map(describeDrop)),
    ...section('Revoked since:', revoked.map(describeDrop)),
    ...section('It would be refused now:', refusals.map(describeRefusal)),
    ...(items.length > 0 ? ['', "Under today's policies:", ...explanationLines(items, namespace)] : []),
  ]);
}

/** Decides as the reconciler does: within `status.admitted` once that is written, and within the stamp until then. */
function reconsider(request: StoredRequest, view: ClusterView, now: number) {
  const { metadata } = request;
  const failure = (message: string) => new Error(`${metadata.namespace}/${metadata.name}: ${message}`);
  const { lineage, malformed, ...record } = recorded(request);
  if (malformed) throw failure(`${fieldName(['status', ...malformed])} is malformed`);
  if (!lineage)
    throw failure(
      'it has no valid admission stamp; for a request that was never submitted, use remit check --explain',
    );

  const { admitted } = record.status;
  const spec = parseSpec(request.spec);
  const decision = admitted
    ? decideAgain(view, request, admitted, now)
    : Array.isArray(spec)
      ? refused(spec)
      : reviewAs(lineage, metadata, spec, view, now, readStamp(metadata).ceiling);
  if (!decision) throw failure('the spec has changed since it was admitted, so the agent holds nothing');
  return { ...record, lineage, decision };
}

async function inFiles(name: string, namespace: string | undefined, paths: string[]): Promise<Found> {
  const { view, documents } = await readPolicyFiles(paths, namespace);
  const found = documents
    .filter((document) => resourceOf(document) === requests)
    .map((document) => objectOf(document, requests, namespace ?? 'default') as StoredRequest)
    .filter(
      ({ metadata }) => metadata.name === name && metadata.namespace === (namespace ?? metadata.namespace),
    );
  const [request] = found;
  const homes = new Set(found.map(({ metadata }) => metadata.namespace));
  if (!request)
    throw new Error(
      `${paths.join(', ')}: found no ${requests.kind} ${name}${namespace ? ` in ${namespace}` : ''}`,
    );
  if (homes.size > 1) throw new Error(`${name} is in ${[...homes].join(' and ')}; choose one with -n`);
  return { view, request };
}

async function inCluster(name: string, stated: string | undefined, options: ClusterOptions): Promise<Found> {
  const [{ connect }, { readView }] = await Promise.all([
    import('../kube/client.ts'),
    import('./cluster-objects.ts'),
  ]);
  const client = connect(options);
  const namespace = stated ?? client.namespace;
  const request = await client.get<StoredRequest>(requests, { namespace, name });
  if (!request)
    throw new Error(
      `there is no ${requests.kind} ${name} in ${namespace}; a refused request is never stored, so use remit check --explain`,
    );

  return { view: new Inventory(await readView(client, namespace, true)), request };
}
