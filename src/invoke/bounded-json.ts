import { KEPT_BYTES } from './answer.ts';

/** An escape takes up to six characters for one byte, so this much of a string is more than an answer keeps. */
const END = 6 * (KEPT_BYTES + 1);
const MAX_LENGTH = 32_000_000;
/** Each stops before a quote, or before an escape whose end has not arrived. */
const OUTSIDE = /[^"]*/y;
const INSIDE = /(?:[^"\\]+|\\u[^]{4}|\\[^u])*/y;

export class TooLarge extends Error {}

/** Reads JSON text in bounded memory, by dropping the middle of very long strings. Invalid UTF-8 becomes U+FFFD. */
export async function readBoundedJson(body: AsyncIterable<Uint8Array>): Promise<string> {
  const decoder = new TextDecoder();
  let json = '';
  let unread = '';
  /** While inside a string: where it starts in `json`, and the latest pieces of what follows its first `END` characters. */
  let open: { start: number; tail: string[]; tailLength: number } | undefined;

  function take(piece: string) {
    if (!open || json.length - open.start < END) {
      json += piece;
      return;
    }
    open.tail.push(piece);
    open.tailLength += piece.length;
    while (open.tailLength - (open.tail[0]?.length ?? 0) > END)
      open.tailLength -= open.tail.shift()?.length ?? 0;
  }

  for await (const chunk of body) {
    const text = unread + decoder.decode(chunk, { stream: true });
    let at = 0;
    for (;;) {
      const pattern = open ? INSIDE : OUTSIDE;
      pattern.lastIndex = at;
      const piece = pattern.exec(text)?.[0] ?? '';
      take(piece);
      at += piece.length;
      if (text[at] !== '"') break;
      at++;
      json += `${open?.tail.join('') ?? ''}"`;
      open = open ? undefined : { start: json.length, tail: [], tailLength: 0 };
    }
    unread = text.slice(at);
    if (json.length > MAX_LENGTH) throw new TooLarge(`The agent's reply is over ${MAX_LENGTH / 1e6} MB.`);
  }
  return json + unread;
}
