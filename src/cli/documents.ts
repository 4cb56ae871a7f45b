import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { isMap, isNode, isPair, isSeq, parseAllDocuments, type Document as Yaml, type Tags } from 'yaml';
import { isRecord } from '../api/fields.ts';
import { fieldName, type Path, type Problem } from '../api/parse.ts';
import { messageOf } from '../api/text.ts';
import { excerpt, placeOf, type Place } from './excerpt.ts';

/** One YAML or JSON document, or one item of a List. */
export interface Document {
  file: string;
  value: Record<string, unknown>;
  /** Where a field is, or its nearest ancestor that exists. `offset` counts into the field's text. */
  locate(path: Path, offset?: number): Place;
}

/** Room for an export of tens of thousands of requests. */
const MAX_FILE_BYTES = 256 * 2 ** 20;

/** A file of this size is an export. As one YAML tree it would take fifty times its size in memory. */
const LARGE_FILE = 2 ** 20;

/** Reads files, folders with all below them, and `-` for standard input. */
export async function readDocuments(paths: readonly string[]): Promise<Document[]> {
  const files = new Set((await Promise.all(paths.map(filesIn))).flat());
  const documents: Document[][] = [];
  for (const file of files)
    documents.push(parseDocuments(await readText(file), file === '-' ? 'stdin' : file));
  return documents.flat();
}

async function filesIn(path: string): Promise<string[]> {
  if (path === '-' || !(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const entries = await readdir(path, { withFileTypes: true });
  const wanted = entries.filter(
    (entry) =>
      !/^\.|^node_modules$/.test(entry.name) && (entry.isDirectory() || /\.(ya?ml|json)$/i.test(entry.name)),
  );
  return (
    await Promise.all(
      wanted
        .map(({ name }) => join(path, name))
        .sort()
        .map(filesIn),
    )
  ).flat();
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

/** YAML as kubectl reads it: version 1.1, where `yes` is true and `<<` merges, but with times left as text. */
function parseYaml(text: string): Yaml.Parsed[] {
  const isTime = (tag: Tags[number]) =>
    typeof tag !== 'string' && (tag.format === 'TIME' || tag.tag.endsWith(':timestamp'));
  return parseAllDocuments(text, {
    version: '1.1',
    prettyErrors: false,
    logLevel: 'error',
    customTags: (tags) => tags.filter((tag) => !isTime(tag)),
  });
}

export function parseDocuments(source: string, file: string): Document[] {
  // YAML ends a line at a lone carriage return too. The parser does not, and would read such a file as one comment.
  const text = source.replace(/\r\n?/g, '\n');
  const failure = (offset: number, message: string) =>
    new Error(excerpt(placeOf(file, text, offset), message));
  // Positions are worked out only when asked for, from a second reading, so that no syntax tree is kept.
  let trees: Yaml.Parsed[] | undefined;
  const locator =
    (index: number, prefix: Path): Document['locate'] =>
    (path, offset) =>
      placeOf(file, text, offsetOf((trees ??= parseYaml(text))[index], [...prefix, ...path], text, offset));

  function valueOf(tree: Yaml.Parsed): unknown {
    const [fault] = [...tree.errors, ...tree.warnings];
    if (fault) throw failure(fault.pos[0], fault.message);
    try {
      // The limit is on nested aliases, which can expand a small file to any size.
      return tree.toJS({ maxAliasCount: 10_000 });
    } catch (error) {
      throw failure(tree.range[0], messageOf(error));
    }
  }

  function documentsIn(value: unknown, index: number, path: Path): Document[] {
    if (value === null && path.length === 0) return [];
    const locate = locator(index, path);
    if (!isRecord(value))
      throw new Error(excerpt(locate([]), 'expected a Kubernetes object, with apiVersion and kind'));
    const { kind, items } = value;
    const isList =
      typeof kind === 'string' && kind.endsWith('List') && (Array.isArray(items) || items === null);
    if (!isList) return [{ file, value, locate }];
    return (items ?? []).flatMap((item, position) => documentsIn(item, index, [...path, 'items', position]));
  }

  const exported =
    text.length > LARGE_FILE && (/^\s*\{/.test(text) ? parseJson(text, file) : parseList(text));
  const values = exported ? [exported] : parseYaml(text).map(valueOf);
  return values.flatMap((value, index) => documentsIn(value, index, []));
}

/** A List as kubectl lays it out, an item at a time. Undefined for anything else, or any fault, which a whole reading then places. */
function parseList(text: string): unknown {
  const [head = '', rest, ...others] = text.split(/(?<=^items:)\r?\n(?=- )/m);
  const end = rest?.search(/\n(?!- |\s)|$/);
  if (rest === undefined || others.length > 0) return undefined;

  function only(part: string): unknown {
    const [tree, ...more] = parseYaml(part);
    if (!tree || more.length + tree.errors.length + tree.warnings.length > 0)
      throw new Error('not one document');
    return tree.toJS({ maxAliasCount: 0 });
  }
  try {
    const list = only(head + rest.slice(end)) as object;
    return { ...list, items: `${rest.slice(0, end)}\n`.split(/(?<=\n)(?=- )/).flatMap(only) };
  } catch {
    return undefined;
  }
}

function parseJson(text: string, file: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`, { cause: error });
  }
}

function offsetOf(tree: Yaml.Parsed | undefined, path: Path, text: string, offset?: number): number {
  let node: unknown = tree?.contents;
  let start = tree?.contents?.range[0] ?? 0;
  for (const step of path) {
    const child = isMap(node)
      ? node.items.find(({ key }) => String(key) === step)
      : isSeq(node)
        ? node.items[Number(step)]
        : undefined;
    const marker = isPair(child) ? child.key : child;
    if (!isNode(marker)) return start;
    start = marker.range?.[0] ?? start;
    node = isPair(child) ? child.value : child;
  }
  return offset !== undefined && isNode(node) && node.range
    ? offsetInScalar(text, node.range[0], String(node.toJSON()), offset)
    : start;
}

/** Quotes, escapes and indentation only add characters, so those of the value can be found in the source in turn. */
function offsetInScalar(text: string, start: number, value: string, offset: number): number {
  const opening = /^(["']|[|>].*)?/.exec(text.slice(start, start + 200))?.[0] ?? '';
  let position = start + opening.length - 1;
  for (const character of value
    .slice(0, offset + 1)
    .replace(/\s/g, '')
    .split('')) {
    position = Math.max(position, text.indexOf(character, position + 1));
  }
  return Math.max(position, start);
}

/** Each problem with its file, line and a caret. */
export function describeProblems(document: Document, problems: readonly Problem[]): string {
  const describe = ({ path, offset, message }: Problem) =>
    excerpt(document.locate(path, offset), path.length > 0 ? `${fieldName(path)}: ${message}` : message);
  return problems.map(describe).join('\n');
}
