import { isRecord, literal } from '../api/fields.ts';
import { shorten } from '../api/text.ts';
import type { Answer } from './outcome.ts';

/** With room to spare in a ConfigMap or Secret, which holds 1 MiB. */
export const KEPT_BYTES = 1_000_000;
/** A longer line is output like any other. */
export const MAX_RESULT_LINE = 4_000_000;
const MAX_SUMMARY = 1024;
const MAX_MISSING = 64;
const capabilityOrHost = literal(260);

/** The inside of `{"remit": …}`, as the agent wrote it. */
export type Report = Record<string, unknown>;

export const reportIn = (value: unknown): Report | undefined =>
  isRecord(value) && isRecord(value.remit) ? value.remit : undefined;

/** The longest start of `text` that takes at most `bytes` in UTF-8. */
export function cutToBytes(text: string, bytes: number): string {
  if (text.length <= bytes && Buffer.byteLength(text) <= bytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}

/** Gathers output of any length in bounded memory, by dropping the middle: only its start and its last line matter. */
export class Transcript {
  #text = '';

  append(text: string): void {
    this.#text += text;
    if (this.#text.length <= KEPT_BYTES + 2 * MAX_RESULT_LINE) return;
    // More is kept at both ends than `answerOf` can use, so it sees that there was more, and never parses the seam.
    this.#text = `${this.#text.slice(0, KEPT_BYTES + 1)}…${this.#text.slice(-MAX_RESULT_LINE - 1024)}`;
  }

  toString(): string {
    return this.#text;
  }
}

function parseLine(line: string): Report | undefined {
  if (line.length > MAX_RESULT_LINE || !line.trimStart().startsWith('{')) return undefined;
  try {
    return reportIn(JSON.parse(line));
  } catch {
    return undefined;
  }
}

/** Takes the result line out of `output`, if it is among the last `lines` that are not blank. */
function split(output: string, lines: number): { rest: string; report?: Report } {
  let head = output.trimEnd();
  for (let left = lines; left > 0 && head; left--) {
    const start = head.lastIndexOf('\n') + 1;
    const report = parseLine(head.slice(start));
    if (report)
      return { rest: output.slice(0, start) + output.slice(head.length).replace(/^\s*\n/, ''), report };
    head = head.slice(0, start).trimEnd();
  }
  return { rest: output };
}

/** Undefined for a value nested too deeply to write out. */
export function asText(value: unknown): string | undefined {
  try {
    return typeof value === 'string' ? value : JSON.stringify(value);
  } catch {
    return undefined;
  }
}

/** People and programs will open this path, so it must not lead out of the workspace. */
function workspacePath(path: unknown): string | undefined {
  if (typeof path !== 'string' || path.length > 1024 || /[\p{C}\\]/u.test(path)) return undefined;
  const names = path.replace(/^(\/workspace|\.)\//, '').split('/');
  return names.every((name) => !/^\.{0,2}$/.test(name)) ? names.join('/') : undefined;
}

function missingIn(list: unknown): string[] {
  const names = Array.isArray(list) ? (list as unknown[]).slice(0, MAX_MISSING) : [];
  return [...new Set(names.filter((name): name is string => capabilityOrHost.safeParse(name).success))];
}

/**
 * Reads what an agent said. A field of the wrong type is ignored, and without `content` the answer is the other output.
 *
 * @param options.report One that came apart from the text, and takes the place of a result line.
 * @param options.lines How far from the end the result line may be.
 */
export function answerOf(output: string, options: { report?: Report; lines?: number } = {}): Answer {
  const { rest, report = {} } = options.report
    ? { rest: output, report: options.report }
    : split(output, options.lines ?? 1);
  const whole = asText(report.content ?? rest.slice(0, rest.endsWith('\n') ? -1 : undefined));
  const content = cutToBytes(whole ?? '', KEPT_BYTES);
  const path = workspacePath(report.path);
  return {
    ...(typeof report.summary === 'string' && {
      summary: shorten(report.summary, MAX_SUMMARY).toWellFormed(),
    }),
    content: content.toWellFormed(),
    truncated: content.length !== whole?.length,
    ...(path && { path }),
    missingCapabilities: missingIn(report.missingCapabilities),
  };
}
