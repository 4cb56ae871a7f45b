import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';

export interface KubectlOptions {
  as?: string;
  groups?: string[];
  /** Standard input. An object is sent as JSON. */
  input?: string | object;
}

export interface KubectlResult {
  status: number;
  stdout: string;
  stderr: string;
}

/** Runs kubectl. A refusal is a result, not an error. */
export type Kubectl = (args: string[], options?: KubectlOptions) => Promise<KubectlResult>;

export function kubectlFor(program: string, kubeconfig: string): Kubectl {
  return (args, { as, groups = [], input = '' } = {}) =>
    new Promise((resolve, reject) => {
      const identity = [...(as ? [`--as=${as}`] : []), ...groups.map((group) => `--as-group=${group}`)];
      const env = {
        ...process.env,
        KUBECONFIG: kubeconfig,
        KUBECACHEDIR: join(dirname(kubeconfig), 'kubectl-cache'),
      };
      const options = { env, timeout: 120_000, maxBuffer: 64 * 2 ** 20 };
      const child = execFile(program, [...identity, ...args], options, (error, stdout, stderr) => {
        if (!error) resolve({ status: 0, stdout, stderr });
        else if (typeof error.code === 'number') resolve({ status: error.code, stdout, stderr });
        else reject(new Error(`kubectl ${args.join(' ')}: ${error.message}`, { cause: error }));
      });
      // kubectl may fail before it has read its input.
      child.stdin
        ?.on('error', () => undefined)
        .end(typeof input === 'string' ? input : JSON.stringify(input));
    });
}
