import type { Manifest } from '../api/manifest.ts';
import type { StoredRequest } from '../api/request.ts';
import type { Admitted, RequestStatus } from '../api/status.ts';
import type { Answer } from '../invoke/outcome.ts';
import type { Change, Why } from './status.ts';
import type { World } from './world.ts';

/** An admitted, unfinished request as a step sees it. */
export interface Moment {
  request: StoredRequest;
  /** With what the steps before have changed. */
  status: RequestStatus;
  admitted: Admitted;
  manifest: Manifest;
  now: number;
}

export interface Ending extends Why {
  phase: 'Completed' | 'Failed' | 'Cancelled' | 'TimedOut';
  /** It is the task's run that ended, which an agent may outlive. */
  ofTask?: boolean;
  answer?: Answer;
}

/** What a step makes of a moment. The empty one lets the next step go ahead. */
export interface Next {
  change?: Change;
  /** When to look again, should nothing happen before. */
  wakeAt?: number;
  /** The later steps wait. */
  hold?: boolean;
  end?: Ending;
  /** What must not happen until the change is stored. */
  afterSave?: () => void;
}

export type Step = (moment: Moment, world: World) => Next | Promise<Next>;

export const failure = (reason: string, message: string): Ending => ({ phase: 'Failed', reason, message });
export const cancelled = (reason: string, message: string): Ending => ({
  phase: 'Cancelled',
  reason,
  message,
});

export function earliest(...times: (number | undefined)[]): number | undefined {
  const time = Math.min(...times.map((each) => each ?? Infinity));
  return time < Infinity ? time : undefined;
}

/** Whether the agent has a task that has not ended. */
export const hasOpenTask = ({ execution }: RequestStatus): boolean =>
  execution?.phase === 'Pending' || execution?.phase === 'Invoking' || execution?.phase === 'Running';

/** Whether the task is the Job's own process, as opposed to something that is sent to a running agent. */
export const runsByItself = ({ workloadType, protocol, task }: Manifest): boolean =>
  workloadType === 'job' && (protocol === 'exec' || !task);
