import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { componentName } from '../api/names.ts';
import type { KubeObject, Resource } from '../api/resources.ts';
import { objectPath } from '../kube/client.ts';
import { createAuthority, DAY_MS, issueCertificate, type Pair } from './certificates.ts';
import { readSecret, SECRET, type Upkeep, writeSecret } from './key-store.ts';
import { mutatingWebhooks, validatingWebhooks } from './resources.ts';
import { WEBHOOK_CONFIGURATION } from './webhooks.ts';

/**
 * On the webhook configurations, naming the namespace whose Secrets they trust. If it is empty, the certificate is
 * cert-manager's or the administrator's, and is left alone.
 */
export const SELF_MANAGED = 'rossoctl.io/certificates-from';

const AUTHORITY = { days: 3650, renewDaysBefore: 365 };
const SERVING = { days: 90, renewDaysBefore: 30 };

interface Configuration extends KubeObject {
  webhooks: {
    name: string;
    clientConfig: { caBundle?: string; url?: string; service?: { name: string; namespace: string } };
  }[];
}

type Configurations = { resource: Resource; stored: Configuration }[];

/** Undefined until both exist. */
export async function readConfigurations({ client }: Upkeep): Promise<Configurations | undefined> {
  const found: Configurations = [];
  for (const resource of [mutatingWebhooks, validatingWebhooks]) {
    const stored = await client.get<Configuration>(resource, { name: WEBHOOK_CONFIGURATION });
    if (!stored) return undefined;
    found.push({ resource, stored });
  }
  return found;
}

export const managedFrom = (configurations: Configurations): string | undefined =>
  configurations[0]?.stored.metadata.annotations?.[SELF_MANAGED] || undefined;

/**
 * Keeps the webhook's certificate valid and trusted. The API server trusts a new authority before any pod serves its
 * certificate, and the old one until none does. Each step follows from what is stored, so a run can be cut anywhere.
 */
export async function maintainCertificate(
  upkeep: Upkeep,
  configurations: Configurations,
  rotate: { authority: boolean; serving: boolean },
): Promise<void> {
  const clients = configurations.flatMap(({ stored }) =>
    stored.webhooks.map(({ clientConfig }) => clientConfig),
  );
  const hosts = [...new Set(clients.map(hostOf))];

  let authority = await readPair(upkeep, SECRET.authority);
  if (rotate.authority || !authority || !isUsable(authority, AUTHORITY)) {
    authority = await createAuthority('remit-webhook-ca', inDays(AUTHORITY.days));
    await writePair(upkeep, SECRET.authority, authority);
  }
  const current = authority.cert;
  const trusted = clients.flatMap(({ caBundle = '' }) =>
    certificatesIn(Buffer.from(caBundle, 'base64').toString()),
  );
  const retiring = [...new Set(trusted)].filter((cert) => !certificatesIn(current).includes(cert));
  await trust(upkeep, configurations, [current, ...retiring]);

  const serving = await readPair(upkeep, SECRET.serving);
  const fits = serving && isUsable(serving, SERVING) && isFor(serving, authority, hosts);
  if (rotate.serving || !fits) {
    if (serving && retiring.length > 0) await upkeep.settle();
    const subject = { name: componentName('webhook'), hosts };
    await writePair(upkeep, SECRET.serving, await issueCertificate(authority, subject, inDays(SERVING.days)));
  }

  if (retiring.length > 0) {
    upkeep.report('waiting for every pod to serve the new certificate');
    await upkeep.settle();
    await trust(upkeep, configurations, [current]);
    upkeep.report('the old authority is no longer trusted');
  }
}

const inDays = (days: number) => new Date(Date.now() + days * DAY_MS);

const hostOf = ({ service, url = '' }: Configuration['webhooks'][number]['clientConfig']) =>
  service ? `${service.name}.${service.namespace}.svc` : new URL(url).hostname;

const certificatesIn = (pem: string) =>
  (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).map((cert) => `${cert}\n`);

function isUsable({ cert, key }: Pair, { renewDaysBefore }: { renewDaysBefore: number }): boolean {
  try {
    const certificate = new X509Certificate(cert);
    return (
      certificate.checkPrivateKey(createPrivateKey(key)) &&
      new Date(certificate.validTo) > inDays(renewDaysBefore)
    );
  } catch {
    return false;
  }
}

function isFor({ cert }: Pair, authority: Pair, hosts: string[]): boolean {
  const certificate = new X509Certificate(cert);
  return (
    certificate.verify(new X509Certificate(authority.cert).publicKey) &&
    hosts.every((host) => (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host)))
  );
}

async function readPair(upkeep: Upkeep, name: string): Promise<Pair | undefined> {
  const { 'tls.crt': cert, 'tls.key': key } = await readSecret(upkeep, name);
  return cert && key ? { cert, key } : undefined;
}

async function writePair(upkeep: Upkeep, name: string, { cert, key }: Pair): Promise<void> {
  await writeSecret(upkeep, name, { 'tls.crt': cert, 'tls.key': key });
  upkeep.report(`${name}: issued, valid until ${new Date(new X509Certificate(cert).validTo).toISOString()}`);
}

/** The chart never states `caBundle` in this mode, so Helm and GitOps tools leave it as it is set here. */
async function trust(
  { client }: Upkeep,
  configurations: Configurations,
  authorities: string[],
): Promise<void> {
  const caBundle = Buffer.from(authorities.join('')).toString('base64');
  for (const { resource, stored } of configurations) {
    await client.request({
      method: 'PATCH',
      path: objectPath(resource, stored.metadata),
      contentType: 'application/strategic-merge-patch+json',
      body: { webhooks: stored.webhooks.map(({ name }) => ({ name, clientConfig: { caBundle } })) },
    });
  }
}
