import type { BuildOptions } from 'esbuild';

/** Makes a program that needs nothing but Node. */
export const NODE_BUNDLE = {
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  // Node keeps a program's text in memory. Names stay, for stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
  // CommonJS dependencies call require() for Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  logLevel: 'warning',
} satisfies BuildOptions;
