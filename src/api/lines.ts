/** The lines of a text that arrives in pieces. It throws on one that is longer than `max`, rather than fill the memory. */
export async function* linesIn(
  chunks: AsyncIterable<string>,
  { separator = '\n', max = Infinity }: { separator?: string | RegExp; max?: number } = {},
): AsyncIterable<string> {
  let unfinished = '';
  for await (const chunk of chunks) {
    const [first = '', ...others] = chunk.split(separator);
    const lines = [unfinished + first, ...others];
    unfinished = lines.pop() ?? '';
    if (unfinished.length > max) throw new Error(`has a line longer than ${max / 2 ** 20} MiB`);
    yield* lines;
  }
  if (unfinished) yield unfinished;
}
