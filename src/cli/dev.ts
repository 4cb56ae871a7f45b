import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { instructions, withCluster } from '../dev/session.ts';

export function define(command: Command): void {
  command
    .requiredOption('--dir <folder>', 'where to keep the kubeconfig, keys, pids and logs')
    .option('--empty', 'leave out the example policies and namespaces')
    .action(async ({ dir, empty }: { dir: string; empty?: boolean }) => {
      // Two levels below the package's root, as source and as bundle.
      const policies = fileURLToPath(new URL('../../policies', import.meta.url));
      const remit = process.argv[1] ?? '';
      console.error('Starting etcd, kube-apiserver, kube-controller-manager and Remit');
      await withCluster(
        { dir: resolve(dir), remit, policies: empty ? undefined : policies },
        (cluster, interrupted) => {
          console.log(instructions(cluster));
          return interrupted;
        },
      );
      // An interrupted start may still be waiting for something that it began.
      process.exit();
    });
}
