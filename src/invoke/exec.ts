import { WebSocket } from 'ws';
import { pods } from '../api/resources.ts';
import { type KubeClient, objectPath } from '../kube/client.ts';
import { credentialsOf } from '../kube/transport.ts';
import { answerOf, Transcript } from './answer.ts';
import { type Answer, failed, type Outcome, trouble, type Trouble, undelivered, unknown } from './outcome.ts';

export interface Container {
  namespace: string;
  /** Of the pod. */
  name: string;
  container: string;
}

/** The first byte of each frame says which of these it belongs to. */
const CHANNEL = { stdout: 1, stderr: 2, status: 3 };
const KEPT_ERROR = 400;
/** Load balancers in front of API servers drop a connection that is quiet for a minute. */
const PING_MS = 20_000;

interface Status {
  status?: string;
  reason?: string;
  message?: string;
  details?: { causes?: { reason?: string; message?: string }[] };
}

function outcomeOf(
  { status, reason, message = '', details }: Status,
  answer: Answer,
  stderr: string,
): Outcome {
  if (status === 'Success') return { kind: 'completed', answer };
  if (reason === 'NonZeroExitCode') {
    const code = Number(details?.causes?.find((cause) => cause.reason === 'ExitCode')?.message);
    return failed('TaskFailed', `The command exited with status ${code}.`, stderr, answer);
  }
  // The API server accepts the socket before it has reached the container, and reports the rest only in words.
  if (/unable to upgrade connection|error dialing backend/.test(message))
    return undelivered('The container is not there.', message);
  if (/failed to start exec/.test(message))
    return failed('TaskFailed', 'The command could not be started.', message);
  return unknown('The connection ended before the command did.', message);
}

function parseStatus(json: string): Status {
  try {
    return { ...(JSON.parse(json) as Status) };
  } catch {
    return {};
  }
}

/** Runs a command in a container, whose standard output is the answer. An abort does not stop it: deleting the pod does. */
export async function runExec(
  client: KubeClient,
  at: Container,
  command: string[],
  signal: AbortSignal,
): Promise<Outcome> {
  const options = await credentialsOf(client.config);
  signal.throwIfAborted();
  const query = new URLSearchParams({ container: at.container, stdout: 'true', stderr: 'true' });
  for (const word of command) query.append('command', word);
  const server = (client.config.getCurrentCluster()?.server ?? '').replace(/\/+$/, '');
  // The library's own exec cannot be aborted while it connects, nor tell a refusal from a lost connection.
  const socket = new WebSocket(
    `${server}${objectPath(pods, at, 'exec')}?${query.toString()}`,
    ['v5.channel.k8s.io', 'v4.channel.k8s.io'],
    options,
  );

  const decoder = new TextDecoder();
  const stdout = new Transcript();
  let stderr = Buffer.alloc(0);
  let status = '';
  let refusal: string | undefined;
  let fault: NodeJS.ErrnoException | undefined;
  socket.on('message', (frame: Buffer) => {
    const data = frame.subarray(1);
    if (frame[0] === CHANNEL.stdout) stdout.append(decoder.decode(data, { stream: true }));
    if (frame[0] === CHANNEL.stderr) stderr = Buffer.concat([stderr, data]).subarray(-KEPT_ERROR);
    if (frame[0] === CHANNEL.status) status += data.toString();
  });
  socket.on('unexpected-response', (_, { statusCode = 0, statusMessage = '' }) => {
    refusal = `HTTP ${statusCode} ${statusMessage}`;
    socket.terminate();
  });
  socket.on('error', (error) => (fault = error));

  const abort = () => socket.terminate();
  const pings = setInterval(() => socket.readyState === socket.OPEN && socket.ping(), PING_MS);
  signal.addEventListener('abort', abort);
  await new Promise((resolve) => socket.on('close', resolve));
  signal.removeEventListener('abort', abort);
  clearInterval(pings);

  signal.throwIfAborted();
  if (refusal) return undelivered(`The API server refused to exec in the pod: ${refusal}.`);
  if (/^(connect|getaddrinfo)$/.test(fault?.syscall ?? ''))
    return undelivered('The API server is out of reach.', fault);
  stdout.append(decoder.decode());
  return outcomeOf(
    { message: fault?.message, ...parseStatus(status) },
    answerOf(String(stdout)),
    stderr.toString(),
  );
}

interface Pod {
  metadata: { deletionTimestamp?: string };
  status?: { containerStatuses?: { name: string; state?: { running?: object } }[] };
}

/** Why nothing can be run in the pod yet, or undefined if it can. */
export function probeExec({ metadata, status }: Pod, container: string): Trouble | undefined {
  if (metadata.deletionTimestamp) return trouble('The pod is being deleted.');
  const running = status?.containerStatuses?.find(({ name }) => name === container)?.state?.running;
  return running ? undefined : trouble('The container is not running yet.');
}
