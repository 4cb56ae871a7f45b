import { mkdir, mkdtemp, rename, symlink, writeFile } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** Updates a folder as the kubelet updates a mounted Secret: the files are links, and only `..data` changes. */
export async function mount(dir: string, files: Record<string, string>): Promise<void> {
  await mkdir(dir, { recursive: true });
  const version = await mkdtemp(join(dir, '..version-'));
  for (const [name, content] of Object.entries(files)) await writeFile(join(version, name), content);
  await symlink(version, join(dir, '..data_tmp'));
  await rename(join(dir, '..data_tmp'), join(dir, '..data'));
  for (const name of Object.keys(files)) {
    if (!existsSync(join(dir, name)))
      await symlink(join('..data', name), join(dir, name)).catch(() => undefined);
  }
}
