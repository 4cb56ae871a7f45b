import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const pidOf = ({ dir }: { dir: string }, { name }: { name: string }): number =>
  Number(readFileSync(join(dir, `${name}.pid`), 'utf8'));

/** The CPU time of all the threads of a process, so that the garbage collector's and the compiler's count too. */
export function cpuMicroseconds(pid: number): number {
  const nanoseconds = (task: string) => parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8'));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + nanoseconds(task), 0) / 1000;
}

/** The most that the process has had resident since it started. */
export function peakMiB(pid: number): number {
  return Number(/^VmHWM:\s+(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}
