import type { Command } from 'commander';
import { startWebhook } from '../admission/server.ts';
import { port } from './option-values.ts';
import { addServerOptions, runServer, type ServerOptions } from './server-options.ts';

interface Options extends ServerOptions {
  port: number;
  tlsCert: string;
  tlsKey: string;
  clientCa?: string;
  stampKeys: string;
}

export function define(command: Command): void {
  addServerOptions(command)
    .option('--port <port>', 'the port of /mutate and /validate', port, 8443)
    .requiredOption('--tls-cert <file>', 'the serving certificate')
    .requiredOption('--tls-key <file>', 'its key')
    .option('--client-ca <file>', 'answer only callers with a certificate from this authority')
    .requiredOption('--stamp-keys <file>', 'the private JWKS that signs stamps and approvals')
    .action((options: Options) => {
      const tls = { cert: options.tlsCert, key: options.tlsKey, clientCa: options.clientCa };
      return runServer('webhook', options, (context) =>
        startWebhook(context, { port: options.port, tls, stampKeys: options.stampKeys }),
      );
    });
}
