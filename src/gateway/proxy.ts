import { Agent as HttpAgent, type IncomingMessage } from 'node:http';
import { isIP, type LookupFunction, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Counter, Gauge } from '@prometheus-io/client';
import {
  type PrepareRequestFunctionOpts,
  type PrepareRequestFunctionResult,
  RequestError,
  Server,
} from 'proxy-chain';
import { sha256 } from '../api/digest.ts';
import { messageOf } from '../api/text.ts';
import { keyOf } from '../kube/store.ts';
import type { Runtime } from '../runtime/runtime.ts';
import { hostMatcher } from '../scope/hosts.ts';
import type { Cache, RunningAgent } from './cache.ts';
import { accessDenied, Denial, slowDown, unavailable, unreachable } from './denial.ts';
import { egressOf, type Target, targetOf } from './egress.ts';
import { Capacity, type RateLimit } from './limits.ts';
import type { RecordRefusal } from './refusals.ts';
import type { Resolve } from './resolver.ts';
import { tunnel } from './tunnel.ts';

const CONNECTIONS = { total: 8192, each: 256 };
/** Longer than a model thinks in silence. */
const IDLE_MS = 30 * 60_000;
/** How often open connections are checked against what their agents hold now. */
const SWEEP_MS = 500;
/** What open connections get to finish in, once the drain is over. */
const GRACE_MS = 10_000;

interface Needs {
  cache: Cache;
  resolve: Resolve;
  recordRefusal: RecordRefusal;
  /** Of connections and plain requests, by agent. */
  calls: RateLimit;
  /** Of failed attempts, by address. */
  failures: RateLimit;
  clusterRanges: string[];
  port: number;
}

/** A client's connection, and where it leads. It has no addresses until its host is resolved. */
interface Connection {
  agent: RunningAgent;
  target: Target;
  addresses: string[];
}

const unknownCaller = () =>
  new Denial(407, 'invalid_client', 'send the credentials of a running agent, as HTTPS_PROXY has them');

/** The egress proxy: it opens what the calling agent holds, for as long as the agent holds it. */
export async function serveProxy(runtime: Runtime, needs: Needs): Promise<void> {
  const { cache, resolve, recordRefusal, calls, failures } = needs;
  const clusterRanges = hostMatcher(needs.clusterRanges, 'restrict');
  const connections = new Map<Socket, Connection>();
  const room = new Capacity(CONNECTIONS);
  const count = proxyMetrics(runtime, connections);
  // A kept connection would carry one agent's request to an address that was checked for another.
  const httpAgent = new HttpAgent({ keepAlive: false });

  async function authenticate({ username, password, request }: PrepareRequestFunctionOpts) {
    const [, namespace, name] = /^([-a-z0-9]+)\.([-a-z0-9]+)$/.exec(username) ?? [];
    if (!namespace || !name) throw unknownCaller();
    cache.assertFresh();
    const known = cache.agent(namespace, name);
    if (!known) failures.spend(request.socket.remoteAddress ?? '');
    const agent = known ?? (await cache.find(namespace, name));
    // Digests are compared, so the time that it takes says nothing about the password.
    if (agent?.proxyPasswordDigest !== sha256(password)) throw unknownCaller();
    calls.spend(keyOf(agent));
    return agent;
  }

  function track(socket: Socket, connection: Connection): void {
    if (connections.has(socket)) throw new Denial(400, 'invalid_request', 'a connection carries one request');
    if (socket.destroyed) throw unreachable('the client has gone');
    const release = room.take(keyOf(connection.agent));
    if (!release) throw slowDown(`too many open connections; an agent may have ${CONNECTIONS.each}`);
    connections.set(socket, connection);
    socket.setTimeout(IDLE_MS).once('close', () => {
      connections.delete(socket);
      release();
    });
  }

  /** The name is resolved here and nowhere else, so what is checked is what is dialled. */
  async function addressesFor(agent: RunningAgent, target: Target, host: string): Promise<string[]> {
    const { admits, objection } = egressOf(agent, clusterRanges);
    const refuse = async (why = '') => {
      await recordRefusal(agent, [target.item]);
      return accessDenied(`${target.item} is closed to this agent: ${why}`);
    };
    if (!admits(target)) throw await refuse('it is not among its admitted hosts');
    const all = isIP(host) ? [host] : await resolve(host);
    if (all[0] === undefined) throw unreachable(`${host} has no address`);
    const open = all.filter((address) => !objection(target, address));
    if (open.length === 0) throw await refuse(objection(target, all[0]));
    return open;
  }

  async function prepare(options: PrepareRequestFunctionOpts): Promise<PrepareRequestFunctionResult> {
    const { request, hostname, port, isHttp } = options;
    const agent = await authenticate(options);
    const target = targetOf(hostname, port);
    if (!target) throw new Denial(400, 'invalid_request', 'the target must be a host name or an IP address');
    const connection: Connection = { agent, target, addresses: [] };
    track(request.socket, connection);
    const host = hostname.replace(/^\[|\]$/g, '');
    connection.addresses = await addressesFor(agent, target, host);

    const lookup = pinned(connection.addresses);
    if (!isHttp) return { customConnectServer: await tunnel(request.socket, { host, port, lookup }) };
    nameTarget(request);
    return { httpAgent, dnsLookup: lookup as PrepareRequestFunctionResult['dnsLookup'] };
  }

  function isStillHeld({ agent: before, target, addresses }: Connection): boolean {
    const agent = cache.agent(before.namespace, before.name);
    if (agent?.request.uid !== before.request.uid) return false;
    if (agent.holdings === before.holdings || addresses.length === 0) return true;
    const { admits, objection } = egressOf(agent, clusterRanges);
    return admits(target) && addresses.every((address) => !objection(target, address));
  }

  setInterval(() => {
    const { fresh } = cache;
    for (const [socket, connection] of connections) {
      if (fresh && isStillHeld(connection)) continue;
      count('withdrawn');
      socket.destroy();
    }
  }, SWEEP_MS).unref();

  const proxy = new Server({
    host: runtime.host,
    port: needs.port,
    authRealm: 'Remit',
    async prepareRequestFunction(options) {
      try {
        const way = await prepare(options);
        count('opened');
        return way;
      } catch (error) {
        if (!(error instanceof Denial)) runtime.log.warn({ error: messageOf(error) }, 'could not proxy');
        const denial = error instanceof Denial ? error : unavailable('the gateway cannot reach Kubernetes');
        count(denial.code);
        // proxy-chain knows its errors by name, which it takes from the class, which a bundler renames.
        throw Object.assign(new RequestError(`${denial.message}\n`, denial.status), { name: 'RequestError' });
      }
    },
  });
  proxy.server.maxConnections = 2 * CONNECTIONS.total;
  // So that each connection has one agent and one target, and requests cannot be pipelined past the limits.
  proxy.server.maxRequestsPerSocket = 1;
  await proxy.listen();

  runtime.onShutdown(async () => {
    const closed = proxy.close(false);
    await Promise.race([closed, sleep(GRACE_MS)]);
    proxy.closeConnections();
  });
}

function pinned(addresses: string[]): LookupFunction {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  return (_, options, answer) =>
    process.nextTick(() =>
      options.all ? answer(null, all) : answer(null, all[0]?.address ?? '', all[0]?.family),
    );
}

/** proxy-chain keeps the first Host header. The client's own could name another site at the same address. */
function nameTarget(request: IncomingMessage): void {
  request.rawHeaders.unshift('Host', new URL(request.url ?? '').host);
}

function proxyMetrics({ metrics }: Runtime, connections: Map<unknown, unknown>): (outcome: string) => void {
  new Gauge({
    name: 'remit_proxy_connections',
    help: "Agents' open connections to the egress proxy.",
    registers: [metrics],
    collect() {
      this.set(connections.size);
    },
  });
  const outcomes = new Counter({
    name: 'remit_proxy_requests_total',
    help: 'Tunnels and plain requests by outcome, and connections that were withdrawn.',
    labelNames: ['outcome'],
    registers: [metrics],
  });
  return (outcome) => outcomes.inc({ outcome });
}
