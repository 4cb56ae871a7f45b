import { appendFileSync } from 'node:fs';
import { relative } from 'node:path';
import type { Reporter } from 'vitest/node';

const MAX_LINE = 600;

/** Adds a line to `file` for each failure, so that a long log can end with its causes. */
export const recap = (file: string): Reporter => ({
  onTestRunEnd(modules, unhandled) {
    const failures = modules.flatMap((module) => {
      const path = relative('.', module.moduleId);
      return [
        ...module.errors().map((error) => ({ where: path, error })),
        ...[...module.children.allSuites(), ...module.children.allTests('failed')].flatMap((each) =>
          (each.type === 'suite' ? each.errors() : (each.result().errors ?? [])).map((error) => ({
            where: `${path} > ${each.fullName}`,
            error,
          })),
        ),
      ];
    });
    for (const { where, error } of [
      ...failures,
      ...unhandled.map((error) => ({ where: 'unhandled', error })),
    ]) {
      const frame = error.stacks?.find((each) => each.file.includes('/test/'));
      const at = frame ? ` (${relative('.', frame.file)}:${frame.line})` : '';
      appendFileSync(file, `${`${where}${at}: ${error.message}`.replace(/\s+/g, ' ').slice(0, MAX_LINE)}\n`);
    }
  },
});
