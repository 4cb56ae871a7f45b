// Remit's job as a Pepr module: intersect, annotate and sign, then validate. It has every advantage that is fair: the
// two policies are plain code, it uses Remit's own digests and signer, and like Remit it leaves signatures to the reconciler.
import { subscribe } from 'node:diagnostics_channel';
import { createRequire } from 'node:module';
import type { Server } from 'node:net';
import { digest } from '../../src/api/digest.ts';
import { FINALIZER, STAMPED } from '../../src/api/names.ts';
import { compareQuantities } from '../../src/api/quantity.ts';
import type { RequestSpec } from '../../src/api/request.ts';
import { GROUP, type Metadata, requests, VERSION } from '../../src/api/resources.ts';
import { generateKeys, signerOf } from '../../src/signing/keys.ts';

interface Review {
  Raw: { metadata: Metadata; spec: RequestSpec };
  Request: { userInfo: { username: string; groups: string[] }; dryRun: boolean };
}

/** The part of Pepr's API that is used here. Pepr is no dependency of the project, so its own types are not at hand. */
interface Pepr {
  Capability: new (about: object) => {
    When: (model: object, kind: object) => { IsCreated: () => Actions };
  };
  PeprModule: new (
    manifest: object,
    capabilities: object[],
    options: object,
  ) => { start: (at: object) => void };
}

interface Actions {
  Mutate: (
    action: (review: Review & { SetAnnotation: (key: string, value: string) => void }) => void,
  ) => Actions;
  Validate: (
    action: (review: Review & { Approve: () => object; Deny: (why: string) => object }) => object,
  ) => Actions;
}

const [port = '', cert, key, kubeconfig] = process.argv.slice(2);
Object.assign(process.env, {
  LOG_LEVEL: 'warn',
  PEPR_API_PATH: 'bench',
  SSL_CERT_PATH: cert,
  SSL_KEY_PATH: key,
  KUBECONFIG: kubeconfig,
});
const { Capability, PeprModule } = createRequire(import.meta.url)('pepr') as Pepr;
const signer = signerOf(await generateKeys());

type Tier = Record<string, (item: string) => boolean>;

const like = (pattern: RegExp) => (item: string) => pattern.test(item);

function tiersFor({ Raw: { spec }, Request: { userInfo } }: Review): Record<string, Tier> {
  const reviewer = /^ghcr\.io\/example\/(security-)?reviewer[:@]/.test(
    spec.agent?.image?.containerImage ?? '',
  );
  const maintainer = reviewer && userInfo.groups.includes('maintainers');
  return {
    platform: {
      capabilities: (item) => /^(github|web|text)\./.test(item) && !item.endsWith('.admin'),
      credentials: (item) =>
        /^github-(readonly|write)-token$/.test(item) || item.startsWith(`${userInfo.username}.`),
      egress: like(/^(api\.github\.com|.+\.githubusercontent\.com|.+\.wikipedia\.org)$/),
      skills: () => true,
      model: like(/^default-coding-model$/),
      workspace: like(/^(repo-.*|notes)$/),
      workspaceAccess: () => true,
    },
    namespace: {
      capabilities: (item) =>
        /^(web\.search|text\.summarize|github\..*\.read)$/.test(item) ||
        (maintainer && item === 'github.pr.write'),
      credentials: (item) =>
        (reviewer && item === 'github-readonly-token') || (maintainer && item === 'github-write-token'),
      egress: like(/^(api\.github\.com|.+\.wikipedia\.org)$/),
      skills: like(/^(security-review|summarizer)$/),
      model: like(/^default-coding-model$/),
      workspace: like(/^repo-/),
      workspaceAccess: like(/^readOnly$/),
    },
  };
}

function checkImageAndLimits({ agent, execution }: RequestSpec): void {
  const { cpu = '500m', memory = '1Gi' } = agent?.resources?.limits ?? {};
  if (!/^ghcr\.io\/example\/.+[:@]/.test(agent?.image?.containerImage ?? ''))
    throw new Error('the image is not allowed');
  if (
    (execution?.timeoutSeconds ?? 0) > 1800 ||
    compareQuantities(cpu, '2') > 0 ||
    compareQuantities(memory, '4Gi') > 0
  )
    throw new Error('a limit is exceeded');
}

function decide(review: Review) {
  checkImageAndLimits(review.Raw.spec);
  const { agent, delegation } = review.Raw.spec;

  const tiers = Object.entries(tiersFor(review));
  const dropped: object[] = [];
  const keep = (kind: string, asked: string | string[] = []) =>
    [...new Set([asked].flat())].sort().filter((item) => {
      const [by] = tiers.find(([, tier]) => !tier[kind]?.(item)) ?? [];
      if (by) dropped.push({ kind, item, by, message: 'no allow rule covers it' });
      return !by;
    });
  const scope = {
    capabilities: keep('capabilities', delegation?.requestedCapabilities),
    credentials: keep('credentials', delegation?.requestedCredentials),
    egress: keep('egress', delegation?.requestedEgress),
    skills: keep('skills', agent?.skills),
    model: keep('model', agent?.modelRef)[0] ?? null,
    workspace: keep('workspace', delegation?.workspace)[0] ?? null,
    workspaceAccess: keep('workspaceAccess', delegation?.workspaceAccess)[0] ?? 'none',
  };
  const annotations = {
    [STAMPED.requester]: `user:${review.Request.userInfo.username}`,
    [STAMPED.scope]: JSON.stringify(scope),
    [STAMPED.capabilitiesHash]: digest(scope.capabilities),
    [STAMPED.taskHash]: digest(review.Raw.spec.task),
    ...(dropped.length > 0 && { [STAMPED.dropped]: JSON.stringify(dropped) }),
  };
  const { namespace, name } = review.Raw.metadata;
  const { userInfo, dryRun } = review.Request;
  const claims = {
    caller: userInfo.username,
    namespace,
    name,
    dryRun,
    spec: digest(review.Raw.spec),
    scope: digest(scope),
  };
  return { annotations, claims };
}

const capability = new Capability({
  name: 'remit',
  description: 'Narrows and stamps requests.',
  namespaces: [],
});
capability
  .When(Object, { group: GROUP, version: VERSION, kind: requests.kind })
  .IsCreated()
  .Mutate((review) => {
    review.Raw.spec.requester = { type: 'user', subject: review.Request.userInfo.username };
    review.Raw.metadata.finalizers = [FINALIZER];
    const { annotations, claims } = decide(review);
    for (const [name, value] of Object.entries(annotations)) review.SetAnnotation(name, value);
    review.SetAnnotation(STAMPED.stamp, signer.sign('remit-stamp+jwt', { iat: Date.now() / 1000, claims }));
  })
  .Validate((review) => {
    const { annotations, claims } = decide(review);
    const present = review.Raw.metadata.annotations ?? {};
    const payload = Buffer.from(present[STAMPED.stamp]?.split('.')[1] ?? '', 'base64url').toString();
    const stamp = JSON.parse(payload) as { iat: number; claims: object };
    const valid =
      Date.now() / 1000 - stamp.iat < 30 &&
      JSON.stringify(stamp.claims) === JSON.stringify(claims) &&
      Object.entries(annotations).every(([name, value]) => present[name] === value);
    return valid ? review.Approve() : review.Deny('the stamp does not fit');
  });

const manifest = {
  description: 'A benchmark.',
  pepr: { uuid: 'bench', onError: 'reject', alwaysIgnore: { namespaces: [] } },
};
// Like the other servers, it keeps connections from one round to the next. Pepr has no setting for that.
subscribe('tracing:net.server.listen:asyncStart', (message) =>
  Object.assign((message as { server: Server }).server, { keepAliveTimeout: 120_000 }),
);
// Pepr hands the port to listen() as it is. Given a number, it would listen on every address.
new PeprModule(manifest, [capability], { deferStart: true }).start({ host: '127.0.0.1', port: Number(port) });
