import {
  isMap,
  isNode,
  isPair,
  isSeq,
  parseAllDocuments,
  type Document,
  type ScalarTag,
  type Tags,
} from 'yaml';
import type { Path } from '../api/parse.ts';

export type Tree = Document.Parsed;

const INTEGER = /^[-+]?(0[box][\da-f]+|0[0-7]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/** What is a number to kubectl's YAML library. It writes all else without quotes, such as `.`, `e2` or a long hex id. */
function numberOrText(text: string): number | string {
  const digits = text.replaceAll('_', '');
  if (INTEGER.test(digits)) {
    const magnitude = Number(digits.replace(/^[-+]/, '').replace(/^0(?=\d)/, '0o'));
    return magnitude < 2 ** 64 ? magnitude * (digits.startsWith('-') ? -1 : 1) : text;
  }
  return DECIMAL.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

const NUMBERS = ['int', 'float'].map((name): ScalarTag => ({
  tag: `tag:yaml.org,2002:${name}`,
  default: true,
  test: /^[-+]?\.?\d[-+.\w]*$/,
  resolve: numberOrText,
}));

/** The library's own tags for infinity and NaN stay, so that these are refused by name. */
const isReplaced = (tag: Tags[number]) =>
  typeof tag !== 'string' && /:(int|float|timestamp)$/.test(tag.tag) && !tag.test?.test('.inf');

/** YAML as kubectl reads it: version 1.1, where `yes` is true and `<<` merges, but with times left as text. */
export const parseYaml = (text: string): Tree[] =>
  parseAllDocuments(text, {
    version: '1.1',
    prettyErrors: false,
    logLevel: 'error',
    customTags: (tags) => [...tags.filter((tag) => !isReplaced(tag)), ...NUMBERS],
  });

/** A List as kubectl lays it out, an item at a time. Undefined for anything else, or any fault, which a whole reading then places. */
export function parseList(text: string): [unknown] | undefined {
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
    return [{ ...list, items: `${rest.slice(0, end)}\n`.split(/(?<=\n)(?=- )/).flatMap(only) }];
  } catch {
    return undefined;
  }
}

/** Where a field is, or its nearest ancestor that exists. `offset` counts into the field's text. */
export function offsetOf(tree: Tree | undefined, path: Path, text: string, offset?: number): number {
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
