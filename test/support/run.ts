import { execFile, type ExecFileOptions } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** The root of the checkout. */
export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a program that must succeed, and gives its output. */
export async function run(program: string, args: string[], options?: ExecFileOptions): Promise<string> {
  const settings = { maxBuffer: 64 * 2 ** 20, ...options, encoding: 'utf8' } as const;
  return (await promisify(execFile)(program, args, settings)).stdout;
}
