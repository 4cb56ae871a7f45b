import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** Clocks differ between machines. */
const BACKDATE_MS = 5 * 60_000;

export const DAY_MS = 86_400_000;

/** A certificate and its private key, in PEM. */
export interface Pair {
  cert: string;
  key: string;
}

export interface Subject {
  name: string;
  /** For a client of the API server, its group. */
  organization?: string;
  /** The DNS names and IP addresses that it serves. Without any, it is a client's certificate. */
  hosts?: string[];
}

export function createAuthority(name: string, notAfter: Date): Promise<Pair> {
  return certify({ name }, notAfter, [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]);
}

export function issueCertificate(authority: Pair, subject: Subject, notAfter: Date): Promise<Pair> {
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
  const names = subject.hosts?.map((value) => ({
    type: isIP(value) ? ('ip' as const) : ('dns' as const),
    value,
  }));
  const extensions = [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension(names ? [serverAuth, clientAuth] : [clientAuth]),
    ...(names ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ];
  return certify(subject, notAfter, extensions, authority);
}

async function certify(subject: Subject, notAfter: Date, extensions: x509.Extension[], authority?: Pair) {
  const { publicKey, privateKey } = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const name: x509.JsonName = [
    ...(subject.organization ? [{ O: [subject.organization] }] : []),
    { CN: [subject.name] },
  ];
  const issuer = authority && new x509.X509Certificate(authority.cert);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: name,
    issuer: issuer?.subjectName ?? name,
    notBefore: new Date(Math.min(Date.now(), notAfter.getTime()) - BACKDATE_MS),
    notAfter,
    publicKey,
    signingKey: authority ? await signingKey(authority.key) : privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      ...extensions,
      // These tell two authorities of the same name apart, as during a rollover.
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(issuer?.publicKey ?? publicKey),
    ],
  });
  return {
    cert: `${certificate.toString('pem')}\n`,
    key: KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }),
  };
}

function signingKey(pem: string): Promise<webcrypto.CryptoKey> {
  const der = createPrivateKey(pem).export({ type: 'pkcs8', format: 'der' });
  return webcrypto.subtle.importKey('pkcs8', der, ALGORITHM, false, ['sign']);
}
