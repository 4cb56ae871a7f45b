import type { ASTNode } from '@marcbachmann/cel-js';
import { CompileError } from './errors.ts';

/** A comment, a raw string, a string, or all that follows a quote that is never closed. */
const COMMENT_OR_STRING =
  /\/\/[^\n]*|(?<!\w)[rR]('''|"""|'|")[^]*?\1|('''|"""|'|")(?:\\[^]|[^\\])*?\2|['"][^]*/g;

/** A `?` that opens an element of a list or map, as opposed to an index (`a[?0]`) or a condition. */
const OPTIONAL_MARK = /\?(?<=(?:[,{]|(?:^|[^\w)\]}'"\s]|\bin)\s*\[)\s*\?)/g;

/** An expression's text, for what the syntax tree does not tell. */
export class Source {
  readonly text: string;
  /** The text that cel-js parses: it does not know `[?a]` and `{?k: v}`, so their marks are blanked. */
  readonly parseable: string;
  /** The text with comments blanked, and strings all quotes. */
  readonly #skeleton: string;
  readonly #marks: number[];

  constructor(text: string) {
    this.text = text;
    this.#skeleton = text.replace(COMMENT_OR_STRING, (token, raw: unknown, _, offset: number) => {
      if (token.startsWith('//')) return ' '.repeat(token.length);
      if (token.includes('\r')) throw this.error('write a carriage return in a string as \\r', offset);
      // cel-js would take the backslash to escape the closing quote.
      if (raw && /[^\\](\\\\)*\\('{1,3}|"{1,3})$/.test(token)) {
        throw this.error('a raw string cannot end in a backslash', offset);
      }
      return "'".repeat(token.length);
    });
    this.#marks = [...this.#skeleton.matchAll(OPTIONAL_MARK)].map(({ index }) => index);
    this.parseable = text.replace(/\?/g, (mark, offset: number) =>
      this.#marks.includes(offset) ? ' ' : mark,
    );
  }

  error(message: string, offset: number): CompileError {
    return new CompileError(message, this.text, offset);
  }

  /** Where the operator or method name that follows a node stands. */
  after(node: ASTNode): number {
    return node.end + Math.max(0, this.#skeleton.slice(node.end).search(/[^\s).]/));
  }

  /** Whether a bracket that opens between two offsets is still open at the second. */
  opensBetween(start: number, end: number): boolean {
    const between = this.#skeleton.slice(start, end);
    return between.split('(').length > between.split(')').length;
  }

  /** Takes the optional mark that stands between two offsets, if there is one. */
  takeMark(start: number, end: number): boolean {
    const index = this.#marks.findIndex((offset) => offset >= start && offset < end);
    return index >= 0 && this.#marks.splice(index, 1).length > 0;
  }

  /** Refuses a mark that no list or map has taken. */
  assertMarksTaken(): void {
    const [stray] = this.#marks;
    if (stray !== undefined) throw this.error('unexpected "?"', stray);
  }
}
