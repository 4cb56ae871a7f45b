import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { recordOn, type LogRecord } from '../analysis/audit/log-records.ts';
import { linesIn } from '../api/lines.ts';
import { messageOf } from '../api/text.ts';
import type { Progress } from './progress.ts';

/** The limit is far above the longest record, which holds one request less its text. */
const LINES = { separator: /\n|\r(?=[^\n])/, max: 8 * 2 ** 20 };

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
    for await (const line of linesIn(open(file).setEncoding('utf8'), LINES)) {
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
