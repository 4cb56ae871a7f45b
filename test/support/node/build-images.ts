import { cp, mkdir, readFile, stat, symlink } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { build } from 'esbuild';
import { NODE_BUNDLE } from '../../../scripts/bundle-options.ts';
import { ROOT, run } from '../run.ts';
import { type ImageName, PROGRAMS, REGISTRY, TAG } from './images.ts';
import type { Descriptor, ImageLayout, ImageSpec } from './oci.ts';

/** Adds every image to the layout, and gives their references by digest. */
export async function buildImages(layout: ImageLayout): Promise<Record<ImageName, string>> {
  const [shell, runtime] = await Promise.all([layout.layer(addBusybox), layout.layer(addNode)]);
  const specs: Record<string, ImageSpec> = {
    pause: { layers: [shell], config: { Entrypoint: ['/bin/sleep', 'inf'] } },
    busybox: { layers: [shell], config: { Cmd: ['sh'] } },
    remit: await lastStageOfDockerfile(layout, runtime),
  };
  for (const [name, entry] of Object.entries<string>(PROGRAMS)) {
    const main = '/app/main.mjs';
    const program = await layout.layer((root) =>
      build({ ...NODE_BUNDLE, entryPoints: [join(ROOT, entry)], outfile: root + main }),
    );
    specs[name] = { layers: [runtime, shell, program], config: { Entrypoint: ['node', main] } };
  }

  const pinned: Record<string, string> = {};
  for (const [name, spec] of Object.entries(specs))
    pinned[name] = await layout.add(`${REGISTRY}/${name}`, TAG, spec);
  return pinned;
}

async function addBusybox(root: string): Promise<void> {
  await cp('/bin/busybox', join(root, 'bin/busybox'), { dereference: true });
  for (const applet of (await run('/bin/busybox', ['--list'])).trim().split('\n')) {
    if (applet !== 'busybox') await symlink('busybox', join(root, 'bin', applet));
  }
  await mkdir(join(root, 'tmp'));
  await run('chmod', ['1777', join(root, 'tmp')]);
}

/** Stands in for the Dockerfile's base image: Node under /nodejs, the libraries that it links, and no shell. */
async function addNode(root: string): Promise<void> {
  const node = process.execPath;
  const prefix = dirname(dirname(node));
  const libraries = (await run('ldd', [node])).match(/\/\S+/g) ?? [];
  for (const file of [node, ...libraries].map((path) => resolve(path))) {
    const target = file.startsWith(`${prefix}/`) ? join('nodejs', relative(prefix, file)) : file;
    await cp(file, join(root, target), { dereference: true });
  }
}

/** The checkout stands in for the Dockerfile's build stage. */
async function lastStageOfDockerfile(layout: ImageLayout, base: Descriptor): Promise<ImageSpec> {
  const stages = (await readFile(join(ROOT, 'Dockerfile'), 'utf8')).split(/^FROM .*$/m);
  const config: ImageSpec['config'] = {};
  const files = await layout.layer(async (root) => {
    for (const line of stages.at(-1)?.match(/^\w.*/gm) ?? []) {
      const [instruction, ...words] = line.split(' ');
      if (instruction === 'USER') config.User = words.join(' ');
      else if (instruction === 'ENTRYPOINT') config.Entrypoint = JSON.parse(words.join(' ')) as string[];
      else if (line.startsWith('COPY --from=build '))
        await copy(words.slice(1, -1), join(root, words.at(-1) ?? ''));
      else throw new Error(`Dockerfile: the test image cannot follow "${line}".`);
    }
  });
  return { layers: [base, files], config };
}

async function copy(sources: string[], folder: string): Promise<void> {
  for (const source of sources.map((path) => join(ROOT, relative('/src', path)))) {
    const target = (await stat(source)).isDirectory() ? folder : join(folder, basename(source));
    await cp(source, target, { recursive: true });
  }
}
