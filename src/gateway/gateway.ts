import { Counter } from '@prometheus-io/client';
import { componentUser } from '../api/names.ts';
import type { ClusterAccess } from '../kube/watch.ts';
import { poolOf } from '../policy/pool.ts';
import { identify } from '../resolve/caller.ts';
import { launchableEnvironments } from '../resolve/environments.ts';
import type { ClusterView } from '../resolve/view.ts';
import { httpServer, type TlsFiles } from '../runtime/http-server.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { watchedFile } from '../runtime/watched-file.ts';
import { parseKeys, signerOf } from '../signing/keys.ts';
import { authenticator, type Caller } from './authenticate.ts';
import { Cache } from './cache.ts';
import { guard } from './door.ts';
import { RateLimit } from './limits.ts';
import { serveMcp } from './mcp.ts';
import type { OidcOptions } from './oidc.ts';
import { serveProxy } from './proxy.ts';
import { refusalRecorder } from './refusals.ts';
import { resolver } from './resolver.ts';
import { subagentTools } from './subagents.ts';
import { serveTokens } from './tokens.ts';
import { toolsFor } from './tool-list.ts';
import { waiter } from './waits.ts';

/** Each of these may cost a call to the API server. */
const FAILURES_PER_SECOND = 10;

export interface GatewayOptions {
  port: number;
  proxyPort: number;
  tls?: TlsFiles;
  tokenKeys: string;
  tokenSeconds: number;
  issuer: string;
  oidc?: OidcOptions;
  requestTtlSeconds: number;
  rateLimit: number;
  dnsServers: string[];
  clusterRanges: string[];
}

/** What agents talk to: the subagent tools, capability tokens and the egress proxy. Resolves once it is listening. */
export async function startGateway(context: Runtime & ClusterAccess, options: GatewayOptions): Promise<void> {
  const { client, log, host, systemNamespace } = context;
  const { issuer, oidc, rateLimit } = options;
  const signer = await watchedFile(context, options.tokenKeys, (text) => signerOf(parseKeys(text)));
  const app = await httpServer(context, { tls: options.tls });
  const cache = new Cache(client, context.watch);
  const recordRefusal = refusalRecorder(client, log);
  const failures = new RateLimit(FAILURES_PER_SECOND, 'failed attempts');

  const responses = new Counter({
    name: 'remit_gateway_responses_total',
    help: 'HTTP responses, by route and status.',
    labelNames: ['route', 'status'],
    registers: [context.metrics],
  });
  app.addHook('onResponse', (request, reply, done) => {
    responses.inc({ route: request.routeOptions.url ?? 'other', status: reply.statusCode });
    done();
  });

  const door = guard(app, {
    authenticate: authenticator({ client, cache, log, failures, oidc }),
    calls: new RateLimit(rateLimit, 'calls'),
    log,
    issuer,
    oidcIssuer: oidc?.issuer,
  });
  serveTokens(app, { door, signer, recordRefusal, issuer, tokenSeconds: options.tokenSeconds });
  serveMcp(app, context, {
    door,
    issuer,
    tools: subagentTools({
      client,
      log,
      wait: waiter(context, cache),
      ttlSeconds: options.requestTtlSeconds,
    }),
    list: (caller) => listFor(caller, cache.view, systemNamespace),
  });

  await cache.synced;
  await app.listen({ host, port: options.port });
  await serveProxy(context, {
    cache,
    recordRefusal,
    failures,
    calls: new RateLimit(rateLimit, 'connections'),
    resolve: resolver(options.dnsServers),
    clusterRanges: options.clusterRanges,
    port: options.proxyPort,
  });
}

/** The lineage is worked out as admission will work it out for the caller's child. */
function listFor({ namespace, name, session, agent }: Caller, view: ClusterView, systemNamespace: string) {
  const gateway = { username: componentUser('gateway', systemNamespace) };
  const who = identify(
    view,
    gateway,
    namespace,
    { agentRef: { name }, sessionRef: session },
    systemNamespace,
  );
  if ('reason' in who) throw new Error(who.message);
  const { lineage } = who;
  const parent = { lineage, holds: agent?.holdings.items, namespaceObject: view.namespace(namespace) };
  return toolsFor(poolOf(parent, view.policies(namespace)), launchableEnvironments(view, namespace, lineage));
}
