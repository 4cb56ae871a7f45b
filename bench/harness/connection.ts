import { once } from 'node:events';
import { connect } from 'node:tls';

export interface Answer {
  status: number;
  body: Buffer;
  ms: number;
}

export interface Connection {
  /** One at a time. */
  send: (message: Buffer) => Promise<Answer>;
  close: () => void;
}

export function post(path: string, json: unknown): Buffer {
  const body = JSON.stringify(json);
  const headers = `host: localhost\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}`;
  return Buffer.from(`POST ${path} HTTP/1.1\r\n${headers}\r\n\r\n${body}`);
}

/** Just enough HTTP for these servers. Node's own client costs as much as a review, and would be what is measured. */
export async function openConnection(url: string, ca: string): Promise<Connection> {
  const { hostname, port } = new URL(url);
  const socket = connect({ host: hostname, port: Number(port), ca }).setNoDelay();
  await once(socket, 'secureConnect');

  let waiting:
    { since: number; resolve: (answer: Answer) => void; reject: (error: Error) => void } | undefined;
  let received: Buffer | undefined;
  socket.on('error', (error: Error) => waiting?.reject(error));
  socket.on('close', () => waiting?.reject(new Error(`${url} closed the connection.`)));
  socket.on('data', (chunk: Buffer) => {
    received = received ? Buffer.concat([received, chunk]) : chunk;
    const bodyAt = received.indexOf('\r\n\r\n') + 4;
    const head = received.toString('latin1', 0, bodyAt);
    if (received.length - bodyAt !== Number(/content-length: (\d+)/i.exec(head)?.[1])) return;
    const body = received.subarray(bodyAt);
    received = undefined;
    waiting?.resolve({ status: Number(head.slice(9, 12)), body, ms: performance.now() - waiting.since });
  });

  return {
    send: (message) =>
      new Promise((resolve, reject) => {
        waiting = { since: performance.now(), resolve, reject };
        socket.write(message, (error) => error && reject(error));
      }),
    close: () => socket.destroy(),
  };
}

/** Keeps every connection busy until all the messages are answered. */
export async function sendAll(connections: Connection[], messages: Buffer[]): Promise<Answer[]> {
  const answers: Answer[] = [];
  const queue = messages.entries();
  await Promise.all(
    connections.map(async ({ send }) => {
      for (const [index, message] of queue) answers[index] = await send(message);
    }),
  );
  return answers;
}
