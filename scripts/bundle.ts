import { rm } from 'node:fs/promises';
import { build } from 'esbuild';
import { NODE_BUNDLE } from './bundle-options.ts';

// The command is bundled, one chunk per subcommand: it starts several times faster than from
// node_modules, and the image needs nothing but Node and this folder.
const outdir = 'dist/bin';

await rm(outdir, { recursive: true, force: true });
await build({
  ...NODE_BUNDLE,
  entryPoints: { remit: 'src/cli/main.ts' },
  outdir,
  splitting: true,
});

const page = 'src/dashboard/page';

await build({
  entryPoints: ['page.tsx', 'page.css', 'index.html', 'icon.svg'].map((file) => `${page}/${file}`),
  outdir: `${outdir}/dashboard`,
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  format: 'esm',
  minify: true,
  logLevel: 'warning',
});
