import { lookup, Resolver } from 'node:dns/promises';

/** The addresses of a name; none if it has none or the name servers fail. */
export type Resolve = (name: string) => Promise<string[]>;

/** Without `servers` it is the system's, which knows the cluster's search domains and /etc/hosts. */
export function resolver(servers: string[]): Resolve {
  if (servers.length === 0) {
    return async (name) => (await lookup(name, { all: true }).catch(() => [])).map(({ address }) => address);
  }
  const dns = new Resolver({ timeout: 2000, tries: 2 });
  dns.setServers(servers);
  return async (name) => {
    const answers = [dns.resolve4(name), dns.resolve6(name)];
    return (await Promise.all(answers.map((answer) => answer.catch(() => [])))).flat();
  };
}
