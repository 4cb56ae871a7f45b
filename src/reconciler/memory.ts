import type { Manifest } from '../api/manifest.ts';
import type { StoredRequest } from '../api/request.ts';
import type { Metadata } from '../api/resources.ts';
import type { CleanupReport } from '../api/status.ts';
import type { FollowedLog } from '../invoke/pod-output.ts';
import type { Draft } from './draft.ts';
import type { Run } from './run.ts';

/** What a leader remembers of a request between two looks at it. Every step copes with finding it empty. */
export interface Memory {
  /** Its manifest, once it has been given a place under `maxConcurrent`. Its status may show neither yet. */
  placed?: Manifest;
  draft?: Draft;
  run?: Run;
  /** The log of a Job's running pod. */
  log?: { life: string; followed: FollowedLog; stop: () => void };
  /** The result's ConfigMap or Secret, until status names it. */
  artifact?: Metadata;
  /** What cleanup has done so far, while it waits for the pods. */
  report?: CleanupReport;
}

export class Memories {
  readonly #byUid = new Map<string, Memory>();

  of({ metadata: { uid } }: StoredRequest): Memory {
    return this.#byUid.getOrInsert(uid, {});
  }

  /** Whether a task is under way that no other process could take over, which takes the task's id in status. */
  holdsTask(storedTaskId: (uid: string) => string | undefined): boolean {
    return this.#byUid.entries().some(([uid, { run }]) => {
      if (run?.purpose !== 'task') return run?.sending;
      const stored = storedTaskId(uid);
      return stored === undefined || stored !== (run.taskId ?? stored);
    });
  }

  /**
   * Between two terms, keeps only what follows a task of a request that is still open. That writes nothing, and an API
   * server that is away for a while should cost no task its result.
   */
  keepTasks(isOpen: (uid: string) => boolean): void {
    for (const [uid, { run, log }] of this.#byUid) {
      if (isOpen(uid) && (run?.purpose ?? 'task') === 'task') this.#byUid.set(uid, { run, log });
      else this.forget(uid);
    }
  }

  /** Also stops whatever runs in the background for it. */
  forget(uid: string): void {
    const { run, log } = this.#byUid.get(uid) ?? {};
    run?.stop();
    log?.stop();
    this.#byUid.delete(uid);
  }
}
