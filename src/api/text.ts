/** Control characters, line separators and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Spells out anything that could steer a terminal or break a header, so that users' text stays text. */
export function printable(text: string, { multiline = false } = {}): string {
  return text.replace(UNPRINTABLE, (character) =>
    multiline && character === '\n'
      ? character
      : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Shortens text to `length` UTF-16 units, never between the halves of a character. */
export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/\p{Surrogate}$/u, '')}…`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** As the API server writes JSON, in which control characters and those of HTML take six bytes. */
export function storedBytes(value: unknown): number {
  const json = JSON.stringify(value);
  return Buffer.byteLength(json) + 5 * (json.match(/[<>&\u2028\u2029]/g)?.length ?? 0);
}
