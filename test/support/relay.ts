import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { LOOPBACK } from '../../src/dev/ports.ts';

/** A TCP relay on loopback that can fail as networks do. */
export interface Relay {
  url: string;
  /** Resets the open connections. */
  cut: () => void;
  /** Open connections, and new ones until `resume`, stay open and never carry another byte. */
  stall: () => void;
  resume: () => void;
  /** Copies a kubeconfig, so that it leads through the relay. Gives the copy's path. */
  kubeconfig: (original: string) => Promise<string>;
  close: () => void;
}

/** `target` gives the URL that each new connection is relayed to. */
export async function startRelay(target: () => string): Promise<Relay> {
  const sockets = new Set<Socket>();
  let stalled = false;

  function track(socket: Socket): Socket {
    sockets.add(socket);
    return socket.on('error', () => undefined).on('close', () => sockets.delete(socket));
  }

  const server = createServer({ noDelay: true }, (near) => {
    track(near);
    if (stalled) return;
    const far = track(connect({ port: Number(new URL(target()).port), host: LOOPBACK, noDelay: true }));
    near.on('error', () => far.destroy()).pipe(far);
    far.on('error', () => near.destroy()).pipe(near);
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const { port } = server.address() as AddressInfo;
  const url = `https://${LOOPBACK}:${port}`;
  const cut = () => sockets.forEach((socket) => socket.destroy());

  return {
    url,
    cut,
    stall() {
      stalled = true;
      for (const socket of sockets) socket.unpipe();
    },
    resume: () => void (stalled = false),
    async kubeconfig(original) {
      const copy = `${original}.${port}`;
      await writeFile(copy, (await readFile(original, 'utf8')).replace(target(), url), { mode: 0o600 });
      return copy;
    },
    close() {
      server.close();
      cut();
    },
  };
}
