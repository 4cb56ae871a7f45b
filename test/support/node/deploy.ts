import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { run } from '../run.ts';
import { buildImages } from './build-images.ts';
import { stateFile } from './layout.ts';
import { ImageLayout } from './oci.ts';
import { installRemit } from './release.ts';

// Runs inside the node. Builds the images from the checkout, loads them, and installs or upgrades Remit.

await import('../../../scripts/bundle.ts');
const scratch = await mkdtemp(stateFile('images-'));
const layout = new ImageLayout(scratch);
const pinned = await buildImages(layout);
await run('ctr', ['images', 'import', await layout.archive()]);
await rm(scratch, { recursive: true });
await writeFile(stateFile('images.json'), JSON.stringify(pinned));
await installRemit();
