import { type Message, type Part, type Task, TaskState } from '@a2a-js/sdk';
import { answerOf, asText, reportIn } from './answer.ts';
import { type Answer, failed, type Outcome } from './outcome.ts';

const reportOf = ({ content }: Part) => (content?.$case === 'data' ? reportIn(content.value) : undefined);

/** Text arrives in pieces, which are joined as they are. Data and links get a line each, and a link is never fetched. */
function textOf(parts: Part[]): string {
  let text = '';
  let lineEnded = false;
  for (const { content } of parts.filter((part) => !reportOf(part))) {
    if (!content || content.$case === 'raw') continue;
    const ownLine = content.$case !== 'text';
    text += (text && (ownLine || lineEnded) ? '\n' : '') + (asText(content.value) ?? '');
    lineEnded = ownLine;
  }
  return text;
}

/** The status message is the answer only where the artifacts say nothing. */
function answerIn(artifacts: Part[][], status: Part[] = []): Answer {
  const parts = [...status, ...artifacts.flat()];
  const output = artifacts.map(textOf).filter(Boolean).join('\n') || textOf(status);
  const answer = answerOf(output, { report: parts.map(reportOf).findLast(Boolean) });
  // A file's bytes are not text, and are left out.
  return parts.some(({ content }) => content?.$case === 'raw') ? { ...answer, truncated: true } : answer;
}

export const outcomeOfMessage = ({ parts }: Message): Outcome => ({
  kind: 'completed',
  answer: answerIn([parts]),
});

const ENDINGS: Partial<Record<TaskState, Parameters<typeof failed>>> = {
  [TaskState.TASK_STATE_FAILED]: ['TaskFailed', 'The agent reported that the task failed.'],
  [TaskState.TASK_STATE_REJECTED]: ['TaskFailed', 'The agent rejected the task.'],
  [TaskState.TASK_STATE_CANCELED]: ['TaskFailed', 'The task was cancelled at the agent.'],
  [TaskState.TASK_STATE_INPUT_REQUIRED]: [
    'InputRequired',
    'The agent asked for input, which nobody can give.',
  ],
  [TaskState.TASK_STATE_AUTH_REQUIRED]: [
    'InputRequired',
    'The agent asked for a login, which nobody can give.',
  ],
};

/** Undefined while the task is under way. */
export function outcomeOfTask({ status, artifacts }: Task): Outcome | undefined {
  const ending = status && ENDINGS[status.state];
  if (!ending && status?.state !== TaskState.TASK_STATE_COMPLETED) return undefined;
  const said = status.message?.parts ?? [];
  const answer = answerIn(
    artifacts.map(({ parts }) => parts),
    said,
  );
  if (!ending) return { kind: 'completed', answer };
  const [reason, message] = ending;
  return failed(reason, message, answerIn([said]).content, answer);
}
