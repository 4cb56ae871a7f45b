// A bare TCP relay: the most that a proxy on Node can carry.
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [port, target] = process.argv.slice(2).map(Number);

createServer((client) => {
  pipeline(client, connect(target ?? 0, '127.0.0.1'), client, () => undefined);
}).listen(port, '127.0.0.1');
