import { rm } from 'node:fs/promises';
import { build } from 'esbuild';

// The command is bundled, one chunk per subcommand: it starts several times faster than from
// node_modules, and the image needs nothing but Node and this folder.
const outdir = 'dist/bin';

await rm(outdir, { recursive: true, force: true });
await build({
  entryPoints: { remit: 'src/cli/main.ts' },
  outdir,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // CommonJS dependencies call require() for Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  logLevel: 'warning',
});
