import { type Command, Option } from 'commander';
import { DEFAULT_SYSTEM_NAMESPACE } from '../api/names.ts';
import { keepUp, ROTATABLE, type Rotatable } from '../install/upkeep.ts';
import { connect } from '../kube/client.ts';
import { addClusterOptions, type ClusterOptions } from './cluster-options.ts';
import { wholeNumber } from './numbers.ts';

interface Options extends ClusterOptions {
  systemNamespace: string;
  rotate?: Rotatable[];
  settleSeconds: number;
}

export function define(command: Command): void {
  addClusterOptions(command)
    .option('--system-namespace <name>', 'the namespace that Remit runs in', DEFAULT_SYSTEM_NAMESPACE)
    .addOption(new Option('--rotate <what...>', 'replace these now').choices(ROTATABLE))
    // The kubelet refreshes a mounted Secret within about 90 s by default.
    .option('--settle-seconds <n>', 'how long pods take to see a changed Secret', wholeNumber(0, 3600), 180)
    .action(async ({ systemNamespace: namespace, rotate = [], settleSeconds, ...cluster }: Options) => {
      await keepUp(connect(cluster), { namespace, rotate, settleSeconds, report: console.log });
      console.log('Certificates and keys are up to date.');
    });
}
