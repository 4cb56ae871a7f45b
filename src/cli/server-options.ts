import { type Command, Option } from 'commander';
import { Gauge } from '@prometheus-io/client';
import { messageOf } from '../api/text.ts';
import { connect, type KubeClient } from '../kube/client.ts';
import { type ClusterAccess, watch, type Watch, type Watcher } from '../kube/watch.ts';
import { LOG_LEVELS } from '../runtime/logger.ts';
import { run, type Runtime, type RuntimeOptions } from '../runtime/runtime.ts';
import { addKubeconfigOptions, systemNamespaceOption } from './cluster-options.ts';
import { port, wholeNumber } from './option-values.ts';

export interface ServerOptions extends RuntimeOptions {
  kubeconfig?: string;
  context?: string;
  staleSeconds: number;
  systemNamespace: string;
}

export function addServerOptions(command: Command): Command {
  return addKubeconfigOptions(command)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--health-port <port>', 'the port of /healthz, /readyz and /metrics', port, 8081)
    .addOption(systemNamespaceOption())
    .option('--drain-seconds <n>', 'how long to keep serving after SIGTERM', wholeNumber(0, 600), 5)
    .option('--stale-seconds <n>', 'the cache age at which the server turns unready', wholeNumber(3, 600), 30)
    .addOption(
      new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'),
    );
}

/** Sets up a server's client, log, metrics, probes and shutdown. `start` resolves once the server is listening. */
export async function runServer(
  name: string,
  options: ServerOptions,
  start: (context: Runtime & ClusterAccess) => Promise<void>,
): Promise<void> {
  const client = connect({ kubeconfig: options.kubeconfig, context: options.context });
  await run(name, options, (runtime) =>
    start({
      ...runtime,
      client,
      systemNamespace: options.systemNamespace,
      watch: watcher(runtime, client, options.staleSeconds),
    }),
  );
}

function watcher(
  { log, metrics, signal, readyWhen }: Runtime,
  client: KubeClient,
  staleSeconds: number,
): Watcher {
  const watches: [resource: string, Watch][] = [];
  new Gauge({
    name: 'remit_cache_age_seconds',
    help: 'Time since a watch cache was last known to be current.',
    labelNames: ['resource'],
    registers: [metrics],
    collect() {
      for (const [resource, { ageSeconds }] of watches) this.set({ resource }, ageSeconds());
    },
  });

  return (selection, sink) => {
    const resource = selection.resource.plural;
    const onError = (error: unknown) => log.warn({ resource, error: messageOf(error) }, 'watch failed');
    const started = watch(client, selection, sink, { signal, onError, staleSeconds });
    watches.push([resource, started]);
    readyWhen(`cache of ${resource}`, started.fresh);
    return started;
  };
}
