import type { Command } from 'commander';
import { followRequests } from '../dashboard/feed.ts';
import { serveDashboard } from '../dashboard/server.ts';
import { connect } from '../kube/client.ts';
import {
  addClusterOptions,
  addNamespaceOptions,
  chosenNamespace,
  type ClusterOptions,
  type NamespaceOptions,
} from './cluster-options.ts';
import { port } from './option-values.ts';
import { print } from './output.ts';
import { playground } from './playground.ts';
import { addKeyOptions, loadVerifier, type KeyOptions } from './public-keys.ts';

interface Options extends ClusterOptions, NamespaceOptions, KeyOptions {
  port: number;
}

export function define(command: Command): void {
  addNamespaceOptions(command).option('--port <port>', 'the port on 127.0.0.1; 0 takes a free one', port, 0);
  addClusterOptions(addKeyOptions(command)).action(async (options: Options) => {
    const client = connect(options);
    const namespace = chosenNamespace(options, client);
    const atStart = await loadVerifier(options, client);
    const stop = new AbortController();
    const feed = await followRequests(client, namespace, stop.signal);
    const url = await serveDashboard({
      port: options.port,
      signal: stop.signal,
      // Two levels below the package's root, as source and as bundle.
      page: new URL('../../dist/bin/dashboard/', import.meta.url),
      setting: {
        context: client.config.currentContext,
        namespace: namespace ?? null,
        defaultNamespace: namespace ?? client.namespace,
      },
      client,
      feed,
      verifier: async () => (options.keys ? atStart : loadVerifier(options, client)),
      playground: playground(client, namespace ?? client.namespace, options.systemNamespace),
    });
    for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());
    print([url]);
    console.error(
      'Open this address in a browser. It acts with your kubeconfig, so do not share it. Ctrl-C stops it.',
    );
  });
}
