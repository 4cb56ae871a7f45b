import { Resolver } from 'node:dns';
import { type Command, InvalidArgumentError } from 'commander';
import { AUDIENCE } from '../api/names.ts';
import { type GatewayOptions, startGateway } from '../gateway/gateway.ts';
import { parseHostPattern } from '../scope/hosts.ts';
import { collect, port, url, wholeNumber } from './option-values.ts';
import { addServerOptions, runServer, type ServerOptions } from './server-options.ts';

interface Options
  extends ServerOptions, Omit<GatewayOptions, 'tls' | 'oidc' | 'dnsServers' | 'clusterRanges'> {
  tlsCert?: string;
  tlsKey?: string;
  oidcIssuer?: string;
  oidcAudience: string;
  oidcAgentClaim: string;
  oidcJwksUrl?: string;
  dnsServer?: string[];
  clusterRange?: string[];
}

function dnsServer(text: string, earlier?: string[]): string[] {
  try {
    new Resolver().setServers([text]);
  } catch {
    throw new InvalidArgumentError('Expected an IP address, perhaps with a port.');
  }
  return collect(text, earlier);
}

function range(text: string, earlier?: string[]): string[] {
  if (!parseHostPattern(text)?.range)
    throw new InvalidArgumentError('Expected a CIDR, such as 34.118.224.0/20.');
  return collect(text, earlier);
}

function settingsOf(options: Options): GatewayOptions {
  const { tlsCert: cert, tlsKey: key, oidcIssuer: issuer, oidcJwksUrl: jwksUrl } = options;
  if ((cert === undefined) !== (key === undefined)) throw new Error('--tls-cert and --tls-key go together.');
  if (jwksUrl && !issuer) throw new Error('--oidc-jwks-url needs --oidc-issuer.');
  if (issuer === options.issuer) throw new Error("--oidc-issuer must not be the gateway's own --issuer.");
  const { oidcAudience: audience, oidcAgentClaim: agentClaim } = options;
  return {
    ...options,
    tls: cert && key ? { cert, key } : undefined,
    oidc: issuer ? { issuer, audience, agentClaim, jwksUrl } : undefined,
    dnsServers: options.dnsServer ?? [],
    clusterRanges: options.clusterRange ?? [],
  };
}

export function define(command: Command): void {
  addServerOptions(command)
    .option('--port <port>', 'the port of /mcp, /token and the keys', port, 8080)
    .option('--proxy-port <port>', 'the port of the egress proxy', port, 3128)
    .requiredOption('--token-keys <file>', 'the private JWKS that signs capability tokens')
    .requiredOption(
      '--issuer <url>',
      'the URL at which agents reach the gateway, and the iss of its tokens',
      url,
    )
    .option('--token-seconds <n>', 'how long a capability token lasts', wholeNumber(10, 900), 300)
    .option('--tls-cert <file>', 'serve HTTPS on --port with this certificate')
    .option('--tls-key <file>', 'the key of that certificate')
    .option('--oidc-issuer <url>', "also accept this issuer's tokens", url)
    .option('--oidc-audience <name>', 'the audience that they must have', AUDIENCE)
    .option('--oidc-agent-claim <name>', 'the claim that names the agent', 'azp')
    .option('--oidc-jwks-url <url>', "the issuer's keys (default: found by discovery)", url)
    .option(
      '--request-ttl-seconds <n>',
      'how long a spawned request is kept after it ends',
      wholeNumber(60, 2 ** 31 - 1),
      86_400,
    )
    .option(
      '--rate-limit <n>',
      'the calls, and the proxy connections, that an agent may make a second',
      wholeNumber(1, 1_000_000),
      200,
    )
    .option(
      '--dns-server <address>',
      "a name server for the proxy, instead of the system's; repeatable",
      dnsServer,
    )
    .option(
      '--cluster-range <cidr>',
      'addresses that are internal although they are not private; repeatable',
      range,
    )
    .action(async (options: Options) => {
      const settings = settingsOf(options);
      await runServer('gateway', options, (context) => startGateway(context, settings));
    });
}
