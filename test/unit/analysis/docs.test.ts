import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { folderOf, remit } from '../../support/remit.ts';

const page = readFileSync('docs/policy-tools.md', 'utf8');
const pairs = (pattern: RegExp) =>
  [...page.matchAll(pattern)].map(([, first = '', second = '']) => [first, second] as const);

/** A block that starts with a file's name is that file. */
const files = pairs(/^```yaml\n(?=# (\S+)\n)([^]*?)^```$/gm);
const commands = pairs(/^```console\n\$ remit (.*)\n([^]*?)^```$/gm);

test('the page shows each command at work', () => {
  expect(commands.map(([command]) => command.split(' ')[0])).toEqual(['test', 'lint', 'fuzz', 'check']);
});

test.each(commands)('remit %s prints what the page shows', async (command, shown) => {
  const { stdout, stderr } = await remit(command.split(' '), { cwd: folderOf(Object.fromEntries(files)) });
  expect({ stdout: stdout.trimEnd(), stderr }).toEqual({ stdout: shown.trimEnd(), stderr: '' });
});

test('the annotation on the page accepts the finding on the page', async () => {
  const annotation = /rossoctl\.io\/lint-ignore: [^,]*/.exec(page)?.[0] ?? '';
  const input = files[0]?.[1].replace('{ name: shop }', `{ name: shop, annotations: { ${annotation} } }`);
  expect(await remit(['lint', '-'], { input })).toMatchObject({
    status: 0,
    stdout: '0 findings in 1 policy\n',
  });
});
