import { createReadStream } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../api/text.ts';

/** Room for an export of tens of thousands of requests. */
const MAX_FILE_BYTES = 256 * 2 ** 20;

const isFolder = async (path: string) => (await stat(path).catch(() => undefined))?.isDirectory() ?? false;

/** The path itself or, for a folder, every YAML and JSON file below it. `above` keeps a link from leading in a circle. */
export async function filesIn(path: string, above: string[] = []): Promise<string[]> {
  if (path === '-' || !(await isFolder(path)))
    return above.length === 0 || /\.(ya?ml|json)$/i.test(path) ? [path] : [];
  const folder = await realpath(path);
  if (above.includes(folder)) return [];
  const names = (await readdir(path)).filter((name) => !/^\.|^node_modules$/.test(name)).sort();
  return (await Promise.all(names.map((name) => filesIn(join(path, name), [...above, folder])))).flat();
}

export async function readText(file: string): Promise<string> {
  try {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of (file === '-'
      ? process.stdin
      : createReadStream(file)) as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > MAX_FILE_BYTES)
        throw new Error(`is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB; split it`);
      chunks.push(chunk);
    }
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
  } catch (error) {
    const causes: Record<string, string> = {
      ENOENT: 'no such file or folder',
      ERR_ENCODING_INVALID_ENCODED_DATA: 'is not UTF-8 text; save it as UTF-8',
    };
    throw new Error(`${file}: ${causes[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error)}`, {
      cause: error,
    });
  }
}
