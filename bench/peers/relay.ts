// A bare TCP relay: the most that a proxy on Node can carry.
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [port, target] = process.argv.slice(2).map(Number);

// Each direction ends by itself, or the last bytes of one could be lost when the other closes.
createServer({ allowHalfOpen: true }, (client) => {
  const far = connect({ port: target ?? 0, host: '127.0.0.1', allowHalfOpen: true });
  pipeline(client, far, () => undefined);
  pipeline(far, client, () => undefined);
}).listen(port, '127.0.0.1');
