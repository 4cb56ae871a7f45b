import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { LOOPBACK } from '../../src/dev/ports.ts';

/** An HTTP server on a free port, which does not keep the process alive. */
export async function serveHttp(listener: RequestListener, host: string = LOOPBACK) {
  const server = createServer(listener).unref();
  await once(server.listen(0, host), 'listening');
  const { port } = server.address() as AddressInfo;
  return { server, port, url: `http://${host}:${port}` };
}

/** A name server whose every answer is on loopback. `lastByte` gives the end of a name's address, if it has one. */
export async function serveNames(lastByte: (name: string) => number | undefined) {
  /** The names whose IPv4 address was asked for, in order. */
  const asked: string[] = [];
  const socket = createSocket('udp4').unref();
  socket.on('message', (query, { address, port }) => {
    const labels: string[] = [];
    let end = 12;
    for (let length; (length = query.readUInt8(end++)) > 0; end += length)
      labels.push(query.toString('latin1', end, end + length));
    const name = labels.join('.').toLowerCase();
    const wantsIPv4 = query.readUInt16BE(end) === 1;
    if (wantsIPv4) asked.push(name);

    const last = wantsIPv4 ? lastByte(name) : undefined;
    const header = [0x81, 0x80, 0, 1, 0, Number(last !== undefined), 0, 0, 0, 0];
    // The question's name by reference, type A, class IN, a time to live of 0, and four bytes.
    const record = last === undefined ? [] : [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, last];
    const parts = [
      query.subarray(0, 2),
      Buffer.from(header),
      query.subarray(12, end + 4),
      Buffer.from(record),
    ];
    socket.send(Buffer.concat(parts), port, address);
  });
  await once(socket.bind(0, LOOPBACK), 'listening');
  return { address: `${LOOPBACK}:${socket.address().port}`, asked };
}
