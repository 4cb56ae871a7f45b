import { readFileSync } from 'node:fs';
import { stateFile } from './layout.ts';

/**
 * Programs that run in pods. Each is bundled into an image of its own, with Node and busybox, as its entrypoint.
 * To add one, add a row.
 */
export const PROGRAMS = {
  agents: 'test/agents/main.ts',
  parent: 'examples/parent/parent.ts',
  researcher: 'examples/researcher/agent.ts',
  'tool-server': 'examples/tool-server/server.ts',
} satisfies Record<string, string>;

/** `busybox` runs as root unless told otherwise. `remit` is the Dockerfile's image. */
export type ImageName = 'pause' | 'busybox' | 'remit' | keyof typeof PROGRAMS;

export const REGISTRY = 'local.test';
export const TAG = '1';

export const image = (name: ImageName): string => `${REGISTRY}/${name}:${TAG}`;

/** The image by its digest. */
export const pinnedImage = (name: ImageName): string =>
  (JSON.parse(readFileSync(stateFile('images.json'), 'utf8')) as Record<ImageName, string>)[name];
