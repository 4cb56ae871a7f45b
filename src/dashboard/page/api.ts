import type { Detail } from '../../analysis/detail.ts';
import type { Answer, Question, Trial, Update } from '../protocol.ts';

/** The token leaves the address bar, where it would be copied and bookmarked, and lasts as long as the tab. */
function takeToken(): void {
  if (location.hash.length > 1) sessionStorage.setItem('token', location.hash.slice(1));
  history.replaceState(null, '', '/');
}
takeToken();
addEventListener('hashchange', takeToken);

function unreachable(): never {
  throw new Error('remit dashboard is not running any more.');
}

async function call(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const authorization = `Bearer ${sessionStorage.getItem('token') ?? ''}`;
  const response = await fetch(`/api/${path}`, {
    signal,
    method: body ? 'POST' : 'GET',
    headers: { authorization, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  }).catch(unreachable);
  if (!response.ok) throw new Error(((await response.json()) as { message: string }).message);
  return response;
}

const json = async <T>(response: Promise<Response>) => (await (await response).json()) as T;

export const getDetail = (uid: string, signal: AbortSignal) =>
  json<Detail>(call(`requests/${uid}`, undefined, signal));

export const postVerdict = (uid: string, answer: Answer) =>
  json<Detail>(call(`requests/${uid}/verdict`, answer));

export const postQuestion = (question: Question) => json<Trial[]>(call('playground', question));

export async function* getUpdates(): AsyncIterable<Update> {
  const reader = (await call('updates')).body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let chunk; (chunk = (await reader?.read().catch(unreachable))?.value) !== undefined;) {
    const lines = (unfinished + chunk).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines) yield JSON.parse(line) as Update;
  }
}
