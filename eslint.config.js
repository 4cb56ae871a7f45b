import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const pure = ['api', 'scope', 'cel', 'policy', 'resolve', 'materialize'];
const libraries = [...pure, 'signing', 'kube', 'runtime', 'invoke', 'analysis'];
const programs = ['admission', 'reconciler', 'gateway', 'dashboard', 'dev', 'install'];

/** What each folder of `src/` may import from the others. `cli` may import anything. */
const mayImport = {
  api: [],
  scope: ['api'],
  cel: ['api'],
  policy: ['api', 'scope', 'cel'],
  resolve: ['api', 'scope', 'cel', 'policy'],
  materialize: ['api'],
  signing: ['api'],
  kube: ['api'],
  runtime: ['api'],
  invoke: ['api', 'kube'],
  // An audit verifies signatures, which takes no I/O either.
  analysis: [...pure, 'signing'],
  ...Object.fromEntries(programs.map((program) => [program, libraries])),
  // The local cluster is set up from the same RBAC, webhook configurations and certificates as the chart.
  dev: [...libraries, 'install'],
};

function importRules(folder, allowed) {
  const others = [...libraries, ...programs, 'cli'].filter((f) => f !== folder && !allowed.includes(f));
  const patterns = [
    {
      regex: `^(\\.\\./)+(${others.join('|')})/`,
      message: `${folder} may import only: ${allowed.join(', ') || 'nothing'}.`,
    },
  ];
  if (pure.includes(folder)) {
    patterns.push({ regex: '^node:(?!crypto$|util$)', message: `${folder} does no I/O.` });
  }
  if (folder === 'materialize') {
    patterns.push({
      regex: '/api/(?!(manifest|names|resources|digest|quantity)\\.ts$)',
      message: 'The materializer works from the admitted manifest, never from the request.',
    });
  }
  return { files: [`src/${folder}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

const noClock = 'Pure folders read no clock: take the time as an argument.';

export default defineConfig(
  { ignores: ['dist', '.remit'] },
  js.configs.recommended,
  {
    files: ['**/*.{ts,tsx}'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      complexity: ['error', 20],
      eqeqeq: 'error',
      'max-depth': ['error', 3],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unused-vars': [
        'error',
        { ignoreRestSiblings: true, ignoreUsingDeclarations: true },
      ],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  Object.entries(mayImport).map(([folder, allowed]) => importRules(folder, allowed)),
  {
    files: pure.map((folder) => `src/${folder}/**`),
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: "MemberExpression[object.name=/^(Date|performance)$/][property.name='now']",
          message: noClock,
        },
        { selector: "NewExpression[callee.name='Date'][arguments.length=0]", message: noClock },
      ],
    },
  },
  {
    files: ['test/**'],
    rules: {
      // Vitest's asymmetric matchers, such as expect.stringContaining(), are typed as any.
      '@typescript-eslint/no-unsafe-assignment': 'off',
      'no-restricted-syntax': [
        'error',
        {
          selector:
            "CallExpression[callee.property.name='concurrent'] CallExpression[callee.name='test'] > [params.length=0] MemberExpression[object.name='expect'][property.name='poll']",
          message:
            "The global expect.poll fails once any concurrent test has ended. Use the test's own expect.",
        },
      ],
    },
  },
);
