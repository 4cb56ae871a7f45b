import { type Command, Option } from 'commander';
import { keepUp, ROTATABLE, type Rotatable } from '../install/upkeep.ts';
import { connect } from '../kube/client.ts';
import { addClusterOptions, type ClusterOptions, systemNamespaceOption } from './cluster-options.ts';
import { wholeNumber } from './option-values.ts';

interface Options extends ClusterOptions {
  systemNamespace: string;
  rotate?: Rotatable[];
  settleSeconds: number;
}

export function define(command: Command): void {
  addClusterOptions(command)
    .addOption(systemNamespaceOption())
    .addOption(new Option('--rotate <what...>', 'replace these now').choices(ROTATABLE))
    // The kubelet refreshes a mounted Secret within about 90 s by default.
    .option('--settle-seconds <n>', 'how long pods take to see a changed Secret', wholeNumber(0, 3600), 180)
    .action(async ({ systemNamespace: namespace, rotate = [], settleSeconds, ...cluster }: Options) => {
      await keepUp(connect(cluster), { namespace, rotate, settleSeconds, report: console.log });
      console.log('Certificates and keys are up to date.');
    });
}
