import { Option, type Command } from 'commander';
import { DEFAULT_SYSTEM_NAMESPACE } from '../api/names.ts';
import { collect } from './option-values.ts';

export type { ClusterOptions } from '../kube/kubeconfig.ts';

export function addKubeconfigOptions(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig file (default: as kubectl finds it)')
    .option('--context <name>', 'the kubeconfig context to use');
}

/** Adds kubectl's flags for choosing a cluster and an identity. The parsed options suit `connect()`. */
export function addClusterOptions(command: Command): Command {
  return addKubeconfigOptions(command)
    .option('--as <user>', 'the user to impersonate')
    .option('--as-group <group>', 'a group to impersonate; repeatable', collect);
}

export const systemNamespaceOption = (): Option =>
  new Option('--system-namespace <name>', 'the namespace that Remit runs in').default(
    DEFAULT_SYSTEM_NAMESPACE,
  );

export interface NamespaceOptions {
  namespace?: string;
  allNamespaces?: boolean;
}

export const addNamespaceOptions = (command: Command): Command =>
  command
    .option('-n, --namespace <name>', "the namespace (default on a cluster: the context's)")
    .addOption(new Option('-A, --all-namespaces', 'every namespace').conflicts('namespace'));

/** Undefined for all of them. */
export const chosenNamespace = (
  options: NamespaceOptions,
  client: { namespace: string },
): string | undefined => (options.allNamespaces ? undefined : (options.namespace ?? client.namespace));
