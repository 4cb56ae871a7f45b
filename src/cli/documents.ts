import { isRecord } from '../api/fields.ts';
import { fieldName, type Path, type Problem, valueAt } from '../api/parse.ts';
import { messageOf } from '../api/text.ts';
import { excerpt, placesIn, type Place } from './excerpt.ts';
import { filesIn, readText } from './files.ts';
import { offsetOf, parseList, parseYaml, type Tree } from './yaml.ts';

/** One YAML or JSON document, or one item of a List. */
export interface Document {
  file: string;
  value: Record<string, unknown>;
  /** Where a field is, or its nearest ancestor that exists. `offset` counts into the field's text. */
  locate(path: Path, offset?: number): Place;
}

/** A file of this size is an export. As one YAML tree it would take fifty times its size in memory. */
const LARGE_FILE = 2 ** 20;

/** Reads files, folders with all below them, and `-` for standard input. */
export async function readDocuments(paths: readonly string[]): Promise<Document[]> {
  const files = new Set((await Promise.all(paths.map((path) => filesIn(path)))).flat());
  const documents: Document[][] = [];
  for (const file of files)
    documents.push(parseDocuments(await readText(file), file === '-' ? 'stdin' : file));
  return documents.flat();
}

export function parseDocuments(source: string, file: string): Document[] {
  // YAML ends a line at a lone carriage return too. The parser does not, and would read such a file as one comment.
  const text = source.replace(/\r\n?/g, '\n');
  // kubectl takes one JSON object after another, as jq writes them.
  const objects = /^\s*\{/.test(text) ? text.split(/^(?=\{)(?<=\}\s+)/m) : undefined;
  const yaml = objects?.join('--- ') ?? text;
  const exported =
    text.length > LARGE_FILE && (objects?.map((json) => parseJson(json, file)) ?? parseList(text));

  const placeOf = placesIn(file, yaml);
  const failure = (offset: number, message: string) => new Error(excerpt(placeOf(offset), message));
  // Positions are worked out only when asked for, from a second reading, so that no syntax tree is kept.
  let trees: Tree[] | undefined;
  const locator =
    (value: unknown, index: number, prefix: Path): Document['locate'] =>
    (path, offset) => {
      // An export is too large for that, so there the place is the item's uid or name.
      const mark = valueAt(value, ['metadata', 'uid']) ?? valueAt(value, ['metadata', 'name']);
      if (exported && prefix.length > 0)
        return placeOf(typeof mark === 'string' ? Math.max(0, yaml.indexOf(mark)) : 0);
      return placeOf(offsetOf((trees ??= parseYaml(yaml))[index], [...prefix, ...path], yaml, offset));
    };

  function valueOf(tree: Tree): unknown {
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
    const locate = locator(value, index, path);
    if (!isRecord(value))
      throw new Error(excerpt(locate([]), 'expected a Kubernetes object, with apiVersion and kind'));
    const { kind, items } = value;
    const isList =
      typeof kind === 'string' && kind.endsWith('List') && (Array.isArray(items) || items === null);
    if (kind === 'List' && !isList)
      throw new Error(excerpt(locate(['items']), 'items: a List needs a list here'));
    if (!isList) return [{ file, value, locate }];
    return (items ?? []).flatMap((item, position) => documentsIn(item, index, [...path, 'items', position]));
  }

  const values = exported || parseYaml(yaml).map(valueOf);
  return values.flatMap((value, index) => documentsIn(value, index, []));
}

function parseJson(text: string, file: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`, { cause: error });
  }
}

/** Each problem with its file, line and a caret. */
export function describeProblems(document: Document, problems: readonly Problem[]): string {
  const describe = ({ path, offset, message }: Problem) =>
    excerpt(document.locate(path, offset), path.length > 0 ? `${fieldName(path)}: ${message}` : message);
  return problems.map(describe).join('\n');
}
