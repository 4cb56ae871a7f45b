import type { Admitted } from '../api/status.ts';
import { messageOf } from '../api/text.ts';
import type { Answer, Outcome } from '../invoke/outcome.ts';
import { compileResultSchema } from '../policy/result-schema.ts';
import { told } from './causes.ts';
import { type Ending, failure } from './step.ts';

const REPAIR_TURNS = 2;

function readings({ content, summary }: Answer): unknown[] {
  try {
    return [JSON.parse(content), content];
  } catch {
    // The result line has its own field for the commonest thing that a schema asks for.
    return summary === undefined ? [content] : [{ summary, content }, content];
  }
}

/** What is wrong with an answer, by the `resultSchema` of each rule that names the parent. Text that is JSON counts as that. */
export function resultProblem({ spawn }: Admitted, answer: Answer): string | undefined {
  if (!spawn?.resultSchemas.length) return undefined;
  if (answer.truncated) return 'result is too large to be checked';
  try {
    const checks = spawn.resultSchemas.map(compileResultSchema);
    const problems = readings(answer).map((value) => checks.map((check) => check(value)).find(Boolean));
    return problems.includes(undefined) ? undefined : problems[0];
  } catch (error) {
    return `the check itself failed: ${messageOf(error)}`;
  }
}

/** Asks an agent to correct an answer that does not meet the schema, at most twice. */
export function repairs(admitted: Admitted): (answer: Answer) => string | undefined {
  let turns = 0;
  return (answer) => {
    const problem = turns++ < REPAIR_TURNS && resultProblem(admitted, answer);
    if (!problem) return undefined;
    const schemas = admitted.spawn?.resultSchemas.map((schema) => JSON.stringify(schema)).join(' and ') ?? '';
    return `Your result was not accepted: ${problem}. Do not do the work again. Answer with only JSON that meets this JSON Schema: ${schemas}`;
  };
}

/** What the outcome of a task's last attempt means for its request. */
export function endingOf(admitted: Admitted, outcome: Outcome): Ending {
  const { sensitive } = admitted.manifest.task ?? {};
  if (outcome.kind !== 'completed') {
    const { reason, answer } =
      outcome.kind === 'failed' ? outcome : { reason: 'OutcomeUnknown', answer: undefined };
    return { ...failure(reason, told(outcome, sensitive)), answer, ofTask: true };
  }
  const { answer } = outcome;
  const detail = resultProblem(admitted, answer);
  const ending: Ending = detail
    ? failure(
        'InvalidResult',
        told({ message: "The result does not meet the policy's resultSchema.", detail }, sensitive),
      )
    : { phase: 'Completed', reason: 'Completed', message: 'The task has completed.' };
  return { ...ending, answer, ofTask: true };
}
