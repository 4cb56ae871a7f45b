import { charge } from '../budget.ts';
import { fail } from '../errors.ts';
import { chargeText, hasSurrogates, type Value } from '../values.ts';
import type { Table } from './table.ts';

const ESCAPES: Record<string, string> = {
  '\x07': 'a',
  '\b': 'b',
  '\f': 'f',
  '\n': 'n',
  '\r': 'r',
  '\t': 't',
  '\v': 'v',
  '"': '"',
  '\\': '\\',
};

/** Text that can be indexed by code point, as CEL counts. */
function characters(text: string): string | string[] {
  if (!hasSurrogates(text)) return text;
  charge(4 + text.length);
  return Array.from(text);
}

function size(text: string): bigint {
  return BigInt(characters(text).length);
}

function substring(text: string, start: bigint, end?: bigint): string {
  const all = characters(text);
  const last = end ?? BigInt(all.length);
  if (start < 0 || start > last || last > all.length) fail(`index out of range: ${start} to ${last}`);
  const part = all.slice(Number(start), Number(last));
  return typeof part === 'string' ? part : part.join('');
}

/** At worst, a search compares the part at every position. */
function chargeSearch(text: string, part: string): void {
  chargeText(2 * text.length * Math.ceil(part.length / 32));
}

function search(method: 'indexOf' | 'lastIndexOf') {
  return (text: string, part: string, from?: bigint): bigint => {
    chargeSearch(text, part);
    if (method === 'lastIndexOf') chargeText(text.length * Math.min(part.length, 4096));
    let start: number | undefined;
    if (from !== undefined) {
      if (from < 0) fail(`index out of range: ${from}`);
      if (from >= size(text)) return part === '' ? from : -1n;
      start = substring(text, 0n, from).length;
    }
    const found = text[method](part, start);
    return found < 0 ? -1n : size(text.slice(0, found));
  };
}

/** Go's `strings.SplitN`: the last piece is whatever remains. */
function split(text: string, separator: string, limit = -1n): string[] {
  if (limit === 0n) return [];
  chargeSearch(text, separator);
  charge(separator === '' ? 4 + text.length : 4 + (text.length >> 2));
  const pieces = separator === '' ? Array.from(text) : text.split(separator);
  charge(pieces.length);
  if (limit > 0 && limit < pieces.length) pieces.push(pieces.splice(Number(limit) - 1).join(separator));
  return pieces;
}

function join(list: Value[], separator = ''): string {
  charge(2 + list.length);
  if (!list.every((element) => typeof element === 'string')) fail('join() takes a list of strings');
  chargeText(list.reduce((length, element) => length + element.length + separator.length, 0));
  return list.join(separator);
}

function replace(text: string, old: string, replacement: string, limit = -1n): string {
  if (limit === 0n) return text;
  if (old !== '') return join(split(text, old, limit < 0 ? limit : limit + 1n), replacement);
  // The empty string is found before each character and at the end.
  const pieces = ['', ...split(text, '', limit)];
  return join(limit < 0 || limit > size(text) ? [...pieces, ''] : pieces, replacement);
}

function changeCase(letters: RegExp, change: (text: string) => string) {
  return (text: string): string => {
    if (!/[\u0080-\uffff]/.test(text)) return change(text);
    charge(4 + text.length);
    return text.replace(letters, change);
  };
}

/** Unicode's white space has U+0085 and lacks U+FEFF, the reverse of JavaScript's. */
function trim(text: string): string {
  const blank = (at: number) => {
    charge(2);
    return /\p{White_Space}/u.test(text.charAt(at));
  };
  let start = 0;
  let end = text.length;
  while (start < end && blank(start)) start++;
  while (start < end && blank(end - 1)) end--;
  return text.slice(start, end);
}

export const strings = (): Table => ({
  'size(string): int': size,
  'string.size(): int': size,
  'string.startsWith(string): bool': (text: string, part: string) => text.startsWith(part),
  'string.endsWith(string): bool': (text: string, part: string) => text.endsWith(part),
  'string.contains(string): bool': (text: string, part: string) => {
    chargeSearch(text, part);
    return text.includes(part);
  },
  'string.indexOf(string): int': search('indexOf'),
  'string.indexOf(string, int): int': search('indexOf'),
  'string.lastIndexOf(string): int': search('lastIndexOf'),
  'string.lastIndexOf(string, int): int': search('lastIndexOf'),
  'string.charAt(int): string': (text: string, at: bigint) =>
    at === size(text) ? '' : substring(text, at, at + 1n),
  'string.substring(int): string': substring,
  'string.substring(int, int): string': substring,
  'string.split(string): list<string>': split,
  'string.split(string, int): list<string>': split,
  'list<string>.join(): string': join,
  'list<string>.join(string): string': join,
  'string.replace(string, string): string': replace,
  'string.replace(string, string, int): string': replace,
  'string.lowerAscii(): string': changeCase(/[A-Z]+/g, (text) => text.toLowerCase()),
  'string.upperAscii(): string': changeCase(/[a-z]+/g, (text) => text.toUpperCase()),
  'string.trim(): string': trim,
  'strings.quote(string): string': (text: string) => {
    charge(4 + 3 * text.length);
    return `"${Array.from(text, (c) => (ESCAPES[c] ? `\\${ESCAPES[c]}` : c)).join('')}"`;
  },
});
