import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { recordOn, type LogRecord } from '../analysis/audit/log-records.ts';
import { messageOf } from '../api/text.ts';
import type { Progress } from './progress.ts';

/** Far above the longest record, which holds one request less its text. */
const MAX_LINE = 8 * 2 ** 20;

/** Streams the records of each file to `take`. Resolves to a message for each line that is a damaged record. */
export async function readLogs(
  files: readonly string[],
  progress: Progress,
  take: (record: LogRecord) => void,
): Promise<string[]> {
  const damaged: string[] = [];
  let records = 0;

  async function read(file: string): Promise<void> {
    let number = 0;
    for await (const line of linesOf(open(file))) {
      if (++number === 1 && line.includes('\0')) throw new Error('is not UTF-8 text; save it as UTF-8');
      let record;
      try {
        record = recordOn(line);
      } catch (error) {
        damaged.push(`${file}:${number}: ${messageOf(error)}`);
      }
      if (!record) continue;
      take(record);
      progress.show(`Reading logs: ${++records} records`);
    }
  }

  for (const file of new Set(files)) {
    await read(file).catch((error: unknown) => {
      const { code = '' } = error as NodeJS.ErrnoException;
      throw new Error(`${file}: ${CAUSES[code] ?? messageOf(error)}`, { cause: error });
    });
  }
  return damaged;
}

const CAUSES: Record<string, string> = {
  ENOENT: 'no such file',
  EISDIR: 'is a folder; name the files in it',
};

function open(file: string): Readable {
  if (file === '-') return process.stdin;
  const bytes = createReadStream(file);
  return file.endsWith('.gz') ? pipeline(bytes, createGunzip(), () => undefined) : bytes;
}

async function* linesOf(stream: Readable): AsyncIterable<string> {
  let unfinished = '';
  for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
    const [first = '', ...others] = chunk.split(/\n|\r(?=[^\n])/);
    const lines = [unfinished + first, ...others];
    unfinished = lines.pop() ?? '';
    if (unfinished.length > MAX_LINE) throw new Error(`has a line longer than ${MAX_LINE / 2 ** 20} MiB`);
    yield* lines;
  }
  yield unfinished;
}
