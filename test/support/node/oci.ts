import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, mkdtemp, rename, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { run } from '../run.ts';

const MEDIA_TYPE = 'application/vnd.oci.image';

export interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
  annotations?: Record<string, string>;
}

export interface ImageSpec {
  layers: Descriptor[];
  config: { Entrypoint?: string[]; Cmd?: string[]; User?: string };
}

/** Builds images into an OCI image layout, without a container engine. The same files give the same digests. */
export class ImageLayout {
  readonly #dir: string;
  readonly #manifests: Descriptor[] = [];

  constructor(dir: string) {
    this.#dir = dir;
  }

  /** Makes a layer of the files that `fill` puts under an empty root. */
  async layer(fill: (root: string) => Promise<unknown>): Promise<Descriptor> {
    const root = await mkdtemp(join(this.#dir, 'layer-'));
    await fill(root);
    const reproducible = ['--sort=name', '--mtime=@0', '--owner=0', '--group=0', '--numeric-owner'];
    await run('tar', ['-C', root, ...reproducible, '--mode=a+rX', '-cf', `${root}.tar`, '.']);
    return this.#store('layer.v1.tar', `${root}.tar`);
  }

  /** Adds an image as both `repository:tag` and `repository@digest`, and returns the latter. */
  async add(repository: string, tag: string, { layers, config }: ImageSpec): Promise<string> {
    const manifest = await this.#storeJson('manifest.v1+json', {
      schemaVersion: 2,
      mediaType: `${MEDIA_TYPE}.manifest.v1+json`,
      layers,
      config: await this.#storeJson('config.v1+json', {
        os: 'linux',
        architecture: process.arch === 'x64' ? 'amd64' : process.arch,
        rootfs: { type: 'layers', diff_ids: layers.map((layer) => layer.digest) },
        config: { Env: ['PATH=/nodejs/bin:/usr/bin:/bin'], ...config },
      }),
    });
    const pinned = `${repository}@${manifest.digest}`;
    for (const name of [`${repository}:${tag}`, pinned]) {
      this.#manifests.push({ ...manifest, annotations: { 'io.containerd.image.name': name } });
    }
    return pinned;
  }

  /** Packs every image added so far into one archive, and returns its path. */
  async archive(): Promise<string> {
    const index = { schemaVersion: 2, manifests: this.#manifests };
    await writeFile(join(this.#dir, 'index.json'), JSON.stringify(index));
    await writeFile(join(this.#dir, 'oci-layout'), JSON.stringify({ imageLayoutVersion: '1.0.0' }));
    const archive = join(this.#dir, 'images.tar');
    await run('tar', ['-C', this.#dir, '-cf', archive, 'oci-layout', 'index.json', 'blobs']);
    return archive;
  }

  async #storeJson(type: string, value: object): Promise<Descriptor> {
    const file = join(await mkdtemp(join(this.#dir, 'json-')), 'blob');
    await writeFile(file, JSON.stringify(value));
    return this.#store(type, file);
  }

  async #store(type: string, file: string): Promise<Descriptor> {
    const hash = createHash('sha256').setEncoding('hex');
    await pipeline(createReadStream(file), hash);
    const hex = hash.read() as string;
    const { size } = await stat(file);
    const blobs = join(this.#dir, 'blobs/sha256');
    await mkdir(blobs, { recursive: true });
    await rename(file, join(blobs, hex));
    return { mediaType: `${MEDIA_TYPE}.${type}`, digest: `sha256:${hex}`, size };
  }
}
