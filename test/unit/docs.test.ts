import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { folderOf, remit } from '../support/remit.ts';
import { ROOT, run } from '../support/run.ts';

const blocks = (page: string, language: string) =>
  [...readFileSync(page, 'utf8').matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\`$`, 'gm'))].map(
    ([, block = '']) => block,
  );

test.each(['README.md', 'docs/requests.md'])('the command in %s prints what the page shows', async (page) => {
  const [command = '', ...shown] = blocks(page, 'console').join().split('\n');
  expect(await remit(command.split(' ').slice(2))).toEqual({
    status: 0,
    stdout: shown.join('\n'),
    stderr: '',
  });
});

test("the reference's policies admit the reference's request", async () => {
  const [platform = '', namespace = ''] = blocks('docs/policies.md', 'yaml');
  const cwd = folderOf({ 'platform.yaml': platform, 'elsewhere.yaml': namespace.replace('team1', 'team2') });
  const args = ['check', '-p', '.', '-f', '-', '--as', 'alice', '--as-group', 'reviewers', '-o', 'json'];
  const { stdout } = await remit(args, { cwd, input: blocks('docs/requests.md', 'yaml').join() });
  expect(JSON.parse(stdout)).toMatchObject([{ allowed: true, dropped: [], warnings: [] }]);
});

test("the library's example prints what its comment says", async () => {
  const example = blocks('docs/architecture.md', 'js').join();
  const program = example.replace('agent-remit', pathToFileURL(join(ROOT, 'src/index.ts')).href);
  const printed = await run(process.execPath, [join(folderOf({ 'example.mjs': program }), 'example.mjs')], {
    env: {},
  });
  expect(example).toContain(`// ${printed}`);
  expect(printed).not.toBe('');
});

test('every link between pages leads to a file and a heading that exist', () => {
  const pages = [
    'README.md',
    'webhook-certs/README.md',
    ...readdirSync('docs').map((name) => `docs/${name}`),
  ].filter((name) => name.endsWith('.md'));
  const anchorsOf = (page: string) =>
    [...readFileSync(page, 'utf8').matchAll(/^#+ (.*)$/gm)].map(([, heading = '']) =>
      heading
        .toLowerCase()
        .replace(/[^-\w ]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
