import { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../api/text.ts';

/** Which cluster to talk to and as whom, with the meanings of kubectl's flags. */
export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  as?: string;
  asGroup?: string[];
}

export function loadKubeconfig({ kubeconfig, context }: ClusterOptions): KubeConfig {
  const config = new KubeConfig();
  try {
    if (kubeconfig) config.loadFromFile(kubeconfig);
    else config.loadFromDefault();
  } catch (error) {
    // The later lines of a YAML error quote the file, credentials and all.
    const [cause = ''] = messageOf(error).split('\n');
    throw new Error(`Cannot read ${kubeconfig ?? 'the kubeconfig'}: ${cause}`, { cause: error });
  }
  // With nothing to load, the library invents this context, which points at whatever listens on port 8080.
  if (config.currentContext === 'loaded-context' && !kubeconfig && !process.env.KUBECONFIG) {
    throw new Error('No cluster is configured. Pass --kubeconfig or set KUBECONFIG.');
  }
  if (context) config.setCurrentContext(context);
  if (!config.getCurrentCluster()) {
    throw new Error(
      config.currentContext
        ? `The kubeconfig has no context "${config.currentContext}" with a cluster.`
        : 'The kubeconfig has no current context. Pass --context.',
    );
  }
  return config;
}
