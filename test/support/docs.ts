import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ROOT } from './run.ts';

/** The text of each code block of that language in a page. */
export async function examplesIn(page: string, language: string): Promise<string[]> {
  const blocks = (await readFile(join(ROOT, page), 'utf8')).matchAll(/^```(\w*)\n(.*?)^```$/gms);
  return [...blocks].flatMap(([, marked, text = '']) => (marked === language ? text : []));
}
