import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../api/text.ts';
import { cacheFolder } from './cache-folder.ts';

const KUBERNETES_VERSION = '1.34.3';

/** Programs that come together from conda-forge, into one folder of the cache. */
export interface Toolset<Name extends string> {
  folder: string;
  packages: readonly string[];
  programs: readonly Name[];
}

export const KUBERNETES = {
  folder: `kubernetes-${KUBERNETES_VERSION}`,
  packages: [
    `kubernetes-server=${KUBERNETES_VERSION}`,
    `kubernetes-client=${KUBERNETES_VERSION}`,
    'etcd<3.7',
  ],
  programs: ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'],
} as const satisfies Toolset<string>;

export const HELM = {
  folder: 'helm',
  packages: ['kubernetes-helm'],
  programs: ['helm'],
} as const satisfies Toolset<string>;

/** The programs could be neither found nor installed. The message says how to get them. */
export class MissingPrograms extends Error {}

/** Looks in `KUBEBUILDER_ASSETS`, on `PATH` and in the cache, and installs what is missing if micromamba is there. */
export async function findPrograms<Name extends string>(
  { folder, packages, programs }: Toolset<Name>,
  onInstall?: (message: string) => void,
  signal?: AbortSignal,
): Promise<Record<Name, string>> {
  const prefix = cacheFolder(folder);
  const path = (process.env.PATH ?? '').split(delimiter);
  const folders = [process.env.KUBEBUILDER_ASSETS ?? '', ...path, join(prefix, 'bin')];
  const missing = () => programs.filter((name) => !locate(name, folders));
  const fail = (cause: string) =>
    new MissingPrograms(
      `Cannot find ${missing().join(', ')}, and ${cause}\n` +
        'Put them on PATH, or in a folder named by KUBEBUILDER_ASSETS (`setup-envtest use -p path` has all but the\n' +
        'controller manager). Or install micromamba, and Remit will get them from conda-forge.',
    );

  if (missing().length > 0) {
    const micromamba = locate('micromamba', path);
    if (!micromamba) throw fail('micromamba is not installed.');
    onInstall?.(`Installing ${packages.join(' ')} from conda-forge into ${prefix}`);
    const args = [
      'create',
      '--yes',
      '--quiet',
      '--prefix',
      prefix,
      '--override-channels',
      '-c',
      'conda-forge',
    ];
    await promisify(execFile)(micromamba, [...args, ...packages], { timeout: 900_000, signal }).catch(
      (error: unknown) => {
        throw fail(`micromamba could not install them: ${messageOf(error).trim()}`);
      },
    );
    if (missing().length > 0) throw fail('conda-forge does not have them for this platform.');
  }
  return Object.fromEntries(programs.map((name) => [name, locate(name, folders)])) as Record<Name, string>;
}

function locate(name: string, folders: string[]): string | undefined {
  return folders
    .filter(Boolean)
    .map((folder) => resolve(folder, name))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return statSync(file).isFile();
      } catch {
        return false;
      }
    });
}
