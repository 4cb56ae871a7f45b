import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT } from './run.ts';

export interface Outcome {
  status: number | string | null | undefined;
  stdout: string;
  stderr: string;
}

/** Runs the bundled command. A failure is an outcome, not an error. */
export function remit(args: string[], { input = '', cwd = ROOT } = {}): Promise<Outcome> {
  return new Promise((resolve) => {
    const options = { cwd, maxBuffer: 64 * 2 ** 20 };
    const child = execFile(
      process.execPath,
      [join(ROOT, 'dist/bin/remit.js'), ...args],
      options,
      (error, stdout, stderr) => resolve({ status: error ? error.code : 0, stdout, stderr }),
    );
    child.stdin?.on('error', () => undefined).end(input);
  });
}

/** A folder with these files in it, for the length of the test. */
export function folderOf(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(tmpdir(), 'remit-files-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
