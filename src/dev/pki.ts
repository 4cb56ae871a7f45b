import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import {
  createAuthority,
  DAY_MS,
  issueCertificate,
  type Pair,
  type Subject,
} from '../install/certificates.ts';

export interface PairFiles {
  cert: string;
  key: string;
}

/** A throwaway certificate authority, and a private folder for what it issues. */
export interface Pki {
  authority: Pair;
  caFile: string;
  /** Writes a file that only its owner can read, and gives its path. */
  write: (name: string, content: string) => Promise<string>;
  /** Writes `NAME.crt` and `NAME.key`. */
  issue: (name: string, subject: Subject) => Promise<PairFiles>;
  /** Writes a self-contained kubeconfig, whose context is `local`. */
  writeKubeconfig: (file: string, server: string, user: Subject | { token: string }) => Promise<string>;
}

export async function createPki(dir: string): Promise<Pki> {
  const notAfter = new Date(Date.now() + 365 * DAY_MS);
  const authority = await createAuthority('remit-dev-ca', notAfter);
  const base64 = (text: string) => Buffer.from(text).toString('base64');
  const writePrivate = (file: string, content: string) =>
    writeFile(file, content, { mode: 0o600 }).then(() => file);
  const write = (name: string, content: string) => writePrivate(join(dir, name), content);

  async function credentials(user: Subject | { token: string }) {
    if ('token' in user) return user;
    const { cert, key } = await issueCertificate(authority, user, notAfter);
    return { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
  }

  await mkdir(dir, { recursive: true, mode: 0o700 });
  return {
    authority,
    caFile: await write('ca.crt', authority.cert),
    write,
    async issue(name, subject) {
      const { cert, key } = await issueCertificate(authority, subject, notAfter);
      return { cert: await write(`${name}.crt`, cert), key: await write(`${name}.key`, key) };
    },
    async writeKubeconfig(file, server, user) {
      const name = 'local';
      const kubeconfig = {
        apiVersion: 'v1',
        kind: 'Config',
        'current-context': name,
        contexts: [{ name, context: { cluster: name, user: name } }],
        clusters: [{ name, cluster: { server, 'certificate-authority-data': base64(authority.cert) } }],
        users: [{ name, user: await credentials(user) }],
      };
      return writePrivate(file, stringify(kubeconfig, { lineWidth: 0 }));
    },
  };
}
