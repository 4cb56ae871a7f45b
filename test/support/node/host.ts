import { existsSync } from 'node:fs';
import { findPrograms, HELM, KUBERNETES, MissingPrograms } from '../../../src/dev/programs.ts';
import { run } from '../run.ts';

/** Debian's packages, each with a file that shows that it is installed. */
const SYSTEM_PACKAGES = {
  'busybox-static': '/usr/share/doc/busybox-static',
  containerd: '/usr/bin/containerd',
  'containernetworking-plugins': '/usr/lib/cni/bridge',
  iproute2: '/bin/ip',
  iptables: '/usr/sbin/iptables',
  runc: '/usr/sbin/runc',
};

const NODE_DAEMONS = {
  ...KUBERNETES,
  programs: [...KUBERNETES.programs, 'kube-scheduler', 'kube-proxy', 'kubelet'],
};
const DNS = { folder: 'coredns', packages: ['coredns'], programs: ['coredns'] };

export class UnfitHost extends Error {
  constructor(cause: string) {
    super(`This machine cannot run the test node: ${cause}`);
  }
}

/** Checks the machine, installs what it lacks, and gives the paths of the programs that are not the system's. */
export async function prepareHost(report: (message: string) => void): Promise<Record<string, string>> {
  if (process.platform !== 'linux' || process.getuid?.() !== 0) throw new UnfitHost('it needs root on Linux');
  if (!existsSync('/sys/fs/cgroup/memory/cgroup.procs') || existsSync('/sys/fs/cgroup/cgroup.controllers')) {
    throw new UnfitHost('it needs cgroup v1');
  }
  await run('unshare', ['--net', '--mount', '--pid', '--cgroup', '--fork', 'true']).catch(() => {
    throw new UnfitHost('it needs the right to create namespaces');
  });
  await installSystemPackages(report);
  try {
    return {
      ...(await findPrograms(NODE_DAEMONS, report)),
      ...(await findPrograms(HELM, report)),
      ...(await findPrograms(DNS, report)),
    };
  } catch (error) {
    throw error instanceof MissingPrograms ? new UnfitHost(error.message) : error;
  }
}

async function installSystemPackages(report: (message: string) => void): Promise<void> {
  const missing = Object.entries(SYSTEM_PACKAGES).flatMap(([name, file]) => (existsSync(file) ? [] : name));
  if (missing.length === 0) return;
  if (!process.env.CI) throw new UnfitHost(`it needs \`apt-get install ${missing.join(' ')}\``);
  report(`Installing ${missing.join(' ')}`);
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  await run('apt-get', ['update'], { env });
  await run('apt-get', ['install', '--yes', '--no-install-recommends', ...missing], { env });
}
