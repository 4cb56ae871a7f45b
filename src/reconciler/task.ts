import { digest } from '../api/digest.ts';
import type { TaskInput } from '../api/manifest.ts';
import type { RequestSpec } from '../api/request.ts';
import { failure, type Moment } from './step.ts';

export const TASK_ALTERED = failure(
  'InvalidStamp',
  'spec.task has changed since it was admitted, so it was not run.',
);

/** The one thing that is read from the spec after admission. Undefined unless it is the task that was admitted. */
export function taskOf({ request, admitted, manifest }: Moment): TaskInput | undefined {
  const task = (request.spec as RequestSpec | undefined)?.task;
  if (!task || digest(task) !== manifest.task?.hash) return undefined;
  return {
    prompt: task.prompt,
    context: task.context?.inline,
    state: admitted.sessionState,
    resultSchemas: admitted.spawn?.resultSchemas,
  };
}
