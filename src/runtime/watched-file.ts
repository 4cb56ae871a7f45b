import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../api/text.ts';
import type { Runtime } from './runtime.ts';

/** The kubelet updates a mount by swapping a symlink above the file, which file watchers miss. Reading does not. */
const POLL_MS = 1000;

export interface Watched<T> {
  /** What was last parsed without error. */
  readonly current: T;
}

type Context = Pick<Runtime, 'log' | 'signal'>;

/** Parses a file now, throwing if that fails, and again whenever it changes. A bad version is logged and ignored. */
export function watchedFile<T>(
  context: Context,
  path: string,
  parse: (text: string) => T | Promise<T>,
): Promise<Watched<T>> {
  return watchedFiles(context, [path], ([text = '']) => parse(text));
}

/** The same for files that only make sense together. `onChange` hears of each good version after the first. */
export async function watchedFiles<T>(
  { log, signal }: Context,
  paths: string[],
  parse: (texts: string[]) => T | Promise<T>,
  onChange?: (value: T) => void,
): Promise<Watched<T>> {
  const read = () => Promise.all(paths.map((path) => readFile(path, 'utf8')));
  // JSON.parse quotes the text around a mistake, and these files hold keys.
  const cause = (error: unknown) => (error instanceof SyntaxError ? 'not valid JSON' : messageOf(error));
  let accepted: string[];
  let watched: { current: T };
  try {
    accepted = await read();
    watched = { current: await parse(accepted) };
  } catch (error) {
    throw new Error(`${paths.join(', ')}: ${cause(error)}`, { cause: error });
  }

  let complaint: string | undefined;
  async function refresh(): Promise<void> {
    try {
      const texts = await read();
      if (texts.some((text, index) => text !== accepted[index])) {
        watched.current = await parse(texts);
        accepted = texts;
        onChange?.(watched.current);
        log.info({ files: paths }, 'reloaded');
      }
      complaint = undefined;
    } catch (error) {
      if (cause(error) !== complaint)
        log.warn({ files: paths, error: cause(error) }, 'keeping the last good version');
      complaint = cause(error);
    }
  }

  void (async () => {
    while (!signal.aborted) await sleep(POLL_MS, undefined, { ref: false }).then(refresh);
  })();
  return watched;
}
