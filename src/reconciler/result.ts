import { lineageLabels, type Manifest, toLabelValue } from '../api/manifest.ts';
import { ANNOTATION, LABEL } from '../api/names.ts';
import { configMaps, secrets } from '../api/resources.ts';
import type { RequestStatus } from '../api/status.ts';
import { storedBytes, messageOf } from '../api/text.ts';
import { cutToBytes } from '../invoke/answer.ts';
import type { Answer } from '../invoke/outcome.ts';
import { isApiError } from '../kube/client.ts';
import type { Change } from './status.ts';
import type { Moment } from './step.ts';
import { roomBeside } from './stored-size.ts';
import type { World } from './world.ts';

const RESULT_KEY = 'result';

/** The longest start of `text`, or near it, that is within the limit as text and within the room as JSON. */
function excerpt(text: string, limit: number, room: number): string {
  const cut = cutToBytes(text, limit);
  const stored = storedBytes(cut);
  if (stored <= room || cut === '') return cut;
  return excerpt(cut, Math.floor((Buffer.byteLength(cut) * Math.max(room, 0)) / stored), room);
}

export interface Placement extends Pick<RequestStatus, 'result' | 'artifactRef'> {
  /** What to store in an object of its own. */
  artifact?: { kind: 'ConfigMap' | 'Secret'; files: Record<string, string> };
}

/** Decides where an answer goes: into status up to the limit, and whole into an artifact if that is not all of it. */
export function place(
  { summary, content, truncated, path }: Answer,
  { task, limits, scope }: Manifest,
  room: number,
): Placement {
  if (task?.sensitive) {
    const files = { [RESULT_KEY]: content, ...(summary !== undefined && { summary }), ...(path && { path }) };
    return { artifact: { kind: 'Secret', files: truncated ? { ...files, truncated: 'true' } : files } };
  }
  const shown = excerpt(content, limits.resultSizeLimitBytes, room);
  const isCut = shown.length < content.length;
  const result = { summary, content: shown, truncated: truncated || isCut };
  if (isCut)
    return {
      result,
      artifact: { kind: 'ConfigMap', files: { [RESULT_KEY]: content, ...(path && { path }) } },
    };
  if (!path || scope.workspace === null || scope.workspaceAccess !== 'readWrite') return { result };
  return { result, artifactRef: { kind: 'PVC', name: scope.workspace, key: path } };
}

async function createArtifact(
  { request, status, manifest }: Moment,
  world: World,
  { kind, files }: NonNullable<Placement['artifact']>,
) {
  const { apiVersion, metadata } = request;
  const { namespace, name, uid } = metadata;
  const stem = `${status.generatedAgent?.name ?? ''}-result`;
  const create = (naming: object) =>
    world.client.create(kind === 'Secret' ? secrets : configMaps, {
      metadata: {
        ...naming,
        namespace,
        labels: {
          [LABEL.dynamicAgent]: 'true',
          [LABEL.request]: toLabelValue(name),
          ...lineageLabels(manifest),
        },
        annotations: { [ANNOTATION.requestUid]: uid },
        ownerReferences: [{ apiVersion, kind: request.kind, name, uid, controller: true }],
      },
      immutable: true,
      [kind === 'Secret' ? 'stringData' : 'data']: files,
    });
  // What has the name may be anybody's. If it is left from a crash, it goes with the request.
  return create({ name: stem }).catch((error: unknown) => {
    if (isApiError(error, 409)) return create({ generateName: `${stem}-` });
    throw error;
  });
}

/** Stores an answer, and gives the status that points to it. `lost` says why its artifact was refused. */
export async function storeResult(
  moment: Moment,
  world: World,
  answer: Answer,
): Promise<{ change: Change; lost?: string }> {
  const { artifact, ...change } = place(answer, moment.manifest, roomBeside(moment.request));
  if (!artifact) return { change };
  const memory = world.memories.of(moment.request);
  try {
    memory.artifact ??= (await createArtifact(moment, world, artifact)).metadata;
  } catch (error) {
    if (!isApiError(error, 400, 403, 413, 422)) throw error;
    return { change, lost: `The ${artifact.kind} for the whole result was refused: ${messageOf(error)}` };
  }
  const { kind } = artifact;
  const { name, uid } = memory.artifact;
  const { generatedResources = [] } = moment.status.materialization ?? {};
  return {
    change: {
      ...change,
      artifactRef: { kind, name, key: RESULT_KEY },
      materialization: { generatedResources: [...generatedResources, { apiVersion: 'v1', kind, name, uid }] },
    },
  };
}
