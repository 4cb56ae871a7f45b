import { styleText } from 'node:util';
import { Option } from 'commander';
import { printable } from '../api/text.ts';

type Style = Parameters<typeof styleText>[0];

/** Users' text made safe for a terminal, and coloured if that is where it goes. */
export function styled(style: Style, text: string): string {
  const safe = printable(text);
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, safe) : safe;
}

export function print(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}

/** JSON leaves some characters that steer terminals as they are; spelling them out keeps the value the same. */
export function printJson(value: unknown): void {
  print([printable(JSON.stringify(value, null, 2), { multiline: true })]);
}

export const outputOption = (...formats: [string, ...string[]]): Option =>
  new Option('-o, --output <format>', 'the form of the output').choices(formats).default(formats[0]);

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${count} ${count === 1 ? one : many}`;
