import { printable } from '../api/text.ts';

export interface SuiteResult {
  name: string;
  file: string;
  /** `line` is worked out only for a case that failed. */
  cases: { name: string; passed: boolean; line?: number; differences: string[] }[];
}

/** XML 1.0 cannot carry control characters or U+FFFE and U+FFFF, even as references. */
const escaped = (text: string) =>
  printable(text)
    .replace(/[\uFFFE\uFFFF]/g, '\uFFFD')
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

const attributes = (values: Record<string, string | number | undefined>) =>
  Object.entries(values)
    .flatMap(([name, value]) => (value === undefined ? [] : ` ${name}="${escaped(String(value))}"`))
    .join('');

const counts = (cases: SuiteResult['cases']) => ({
  tests: cases.length,
  failures: cases.filter(({ passed }) => !passed).length,
});

/** The lines of a JUnit XML report. */
export function junit(suites: readonly SuiteResult[]): string[] {
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites${attributes({ name: 'remit', ...counts(suites.flatMap(({ cases }) => cases)) })}>`,
    ...suites.flatMap(({ name: suite, file, cases }) => [
      `  <testsuite${attributes({ name: suite, file, ...counts(cases) })}>`,
      ...cases.map(({ name, passed, line, differences }) => {
        const opening = `    <testcase${attributes({ name, classname: suite, file, line })}`;
        const failure = `<failure${attributes({ message: differences[0] })}>${differences.map(escaped).join('\n')}</failure>`;
        return passed ? `${opening}/>` : `${opening}>${failure}</testcase>`;
      }),
      '  </testsuite>',
    ]),
    '</testsuites>',
  ];
}
