import { setTimeout } from 'node:timers/promises';

export interface Turn {
  prompt: string;
  /** What came with the prompt. */
  attachment?: unknown;
  /** Tells one conversation from another. */
  conversation: string;
  signal: AbortSignal;
}

export interface Reply {
  /** `message`: over A2A, a bare reply without a task. */
  ending?: 'failed' | 'input-required' | 'message';
  text?: string;
  /** The inside of `{"remit": …}`. */
  report?: Record<string, unknown>;
}

export type Behaviour = ReturnType<typeof behaviour>;

/** What every test agent does, whatever its protocol. The first word of a conversation's first prompt says what. */
export function behaviour() {
  const counts = { runs: 0, cancelled: 0 };
  const conversations = new Map<string, { script: string; turns: number }>();

  async function respond({ prompt, attachment, conversation, signal }: Turn): Promise<Reply> {
    counts.runs++;
    const state = conversations.get(conversation) ?? { script: prompt, turns: 0 };
    conversations.set(conversation, state);
    const turn = ++state.turns;
    const [verb, argument = ''] = state.script.split(/ (.*)/s);
    switch (verb) {
      case 'echo':
        return { text: argument };
      case 'reply':
        return { ending: 'message', text: argument };
      case 'report':
        return { text: 'Working.', report: JSON.parse(argument) as Reply['report'] };
      case 'attachment':
        return { text: JSON.stringify(attachment ?? null) };
      case 'count':
        return { text: String(counts.runs) };
      case 'slow':
        await setTimeout(Number(argument), undefined, { signal }).catch(() => counts.cancelled++);
        return { text: `run ${counts.runs}` };
      case 'fail':
        return { ending: 'failed', text: argument };
      case 'ask':
        return { ending: 'input-required', text: argument };
      case 'missing':
        return { ending: 'failed', report: { missingCapabilities: argument.split(' ') } };
      case 'huge':
        return {
          text: `${'x'.repeat(Number(argument))}\n${JSON.stringify({ remit: { summary: 'the end' } })}`,
        };
      // Right from the given turn on.
      case 'repair':
        return { text: JSON.stringify(turn < Number(argument) ? { turn } : { turn, summary: 'repaired' }) };
      default:
        return { ending: 'failed', text: `Unknown verb ${verb}.` };
    }
  }

  return { counts, respond };
}

/** A reply for a channel that carries only text. */
export const asOutput = ({ text, report }: Reply): string =>
  [text, report && JSON.stringify({ remit: report })].filter(Boolean).join('\n');
