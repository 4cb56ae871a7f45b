import { setFlagsFromString } from 'node:v8';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { podsOf } from '../materialize/network-peer.ts';
import type { Settings } from '../materialize/settings.ts';
import { startReconciler } from '../reconciler/reconciler.ts';
import { watchedFile } from '../runtime/watched-file.ts';
import { parseKeys, verifierOf } from '../signing/keys.ts';
import { url, wholeNumber } from './option-values.ts';
import { addServerOptions, runServer, type ServerOptions } from './server-options.ts';

type AgentOptions = Partial<
  Pick<
    Settings,
    | 'gatewayUrl'
    | 'proxyUrl'
    | 'imagePullPolicy'
    | 'skillFetcherImage'
    | 'platformNamespace'
    | 'routeDomain'
    | 'routeGateway'
  >
>;

interface Options extends ServerOptions, AgentOptions {
  stampPublicKeys: string;
  dnsPeer?: Settings['dnsPeers'];
  authbridgeTokenFile?: string;
  revocationGraceSeconds: number;
  leaseSeconds: number;
}

function reference(text: string): Settings['routeGateway'] {
  const [, namespace, name] = /^([-a-z0-9]+)\/([-a-z0-9.]+)$/.exec(text) ?? [];
  if (namespace && name) return { namespace, name };
  throw new InvalidArgumentError('Expected NAMESPACE/NAME.');
}

function dnsPeer(text: string, others: Settings['dnsPeers'] = []): Settings['dnsPeers'] {
  if (/^[\da-f]*[.:][\da-f.:]*\/\d{1,3}$/i.test(text)) return [...others, { ipBlock: { cidr: text } }];
  const [, namespace, label, value] = /^([-a-z0-9]+)\/([-\w./]+)=([-\w.]+)$/.exec(text) ?? [];
  if (namespace && label && value) return [...others, podsOf(namespace, { [label]: value })];
  throw new InvalidArgumentError('Expected NAMESPACE/LABEL=VALUE, or a CIDR.');
}

export function define(command: Command): void {
  addServerOptions(command)
    .requiredOption(
      '--stamp-public-keys <file>',
      'the JWKS that verifies stamps and approvals; reloaded when it changes',
    )
    .option('--gateway-url <url>', "the gateway as agents reach it (default: the chart's Service)", url)
    .option('--proxy-url <url>', "the egress proxy as agents reach it (default: the chart's Service)", url)
    .addOption(
      new Option('--image-pull-policy <policy>', "of agents' pods").choices([
        'Always',
        'IfNotPresent',
        'Never',
      ]),
    )
    .option(
      '--skill-fetcher-image <image>',
      'downloads external skills; needs sh, tar, unzip, and curl or wget',
    )
    .option('--platform-namespace <name>', 'where Rossoctl runs (default: rossoctl-system)')
    .option('--route-domain <domain>', "the domain of agents' routes (default: localtest.me)")
    .option(
      '--route-gateway <namespace/name>',
      'the Gateway of those routes (default: http, where Rossoctl runs)',
      reference,
    )
    .option(
      '--dns-peer <peer>',
      'a name server, as NAMESPACE/LABEL=VALUE or a CIDR; repeatable (default: kube-system/k8s-app=kube-dns)',
      dnsPeer,
    )
    .option(
      '--authbridge-token-file <file>',
      'the bearer token for agents behind AuthBridge; reloaded when it changes',
    )
    .option(
      '--revocation-grace-seconds <n>',
      'how long a pod may go on holding something revoked',
      wholeNumber(0, 86_400),
      300,
    )
    .option('--lease-seconds <n>', 'how long a silent leader is waited for', wholeNumber(2, 600), 15)
    .action((options: Options) =>
      runServer('reconciler', options, async (context) => {
        // Listing requests makes much garbage, and V8 would let the heap grow fourfold before collecting it.
        setFlagsFromString('--heap-growing-percent=50');
        const { authbridgeTokenFile, revocationGraceSeconds } = options;
        const keys = await watchedFile(context, options.stampPublicKeys, (text) =>
          verifierOf(parseKeys(text)),
        );
        const token = authbridgeTokenFile
          ? await watchedFile(context, authbridgeTokenFile, String)
          : undefined;
        const agents = { ...options, dnsPeers: options.dnsPeer };
        const configuration = {
          agents,
          verifier: () => keys.current,
          authBridgeToken: token && (() => token.current),
          revocationGraceSeconds,
        };
        startReconciler(context, configuration, options.leaseSeconds);
      }),
    );
}
