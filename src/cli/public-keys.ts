import type { Command } from 'commander';
import { PUBLIC_KEYS } from '../api/names.ts';
import { valueAt } from '../api/parse.ts';
import { configMaps } from '../api/resources.ts';
import { messageOf } from '../api/text.ts';
import { isApiError } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { parseKeys, verifierOf, type Verifier } from '../signing/keys.ts';
import { systemNamespaceOption } from './cluster-options.ts';
import { parseDocuments } from './documents.ts';
import { readText } from './files.ts';

export interface KeyOptions {
  keys?: string;
  systemNamespace: string;
}

export const addKeyOptions = (command: Command): Command =>
  command
    .option(
      '--keys <file>',
      `the public keys: a JWKS, or an export of the ConfigMap ${PUBLIC_KEYS.configMap}`,
    )
    .addOption(systemNamespaceOption());

const jwksIn = (configMap: unknown) => valueAt(configMap, ['data', PUBLIC_KEYS.key]);

/** From `--keys`, or else from the cluster. */
export async function loadVerifier(
  { keys, systemNamespace }: KeyOptions,
  client?: KubeClient,
): Promise<Verifier> {
  if (keys !== undefined) {
    const text = await readText(keys);
    // A JWKS stays away from the YAML parser, whose errors quote the text: it may hold a private key.
    const exported =
      text.includes(PUBLIC_KEYS.key) && parseDocuments(text, keys).map(({ value }) => jwksIn(value));
    return verifierFrom(keys, exported ? exported.find(Boolean) : text);
  }
  const at = { namespace: systemNamespace, name: PUBLIC_KEYS.configMap };
  if (!client) {
    throw new Error(
      `Stamps cannot be verified without --keys. Save them with: kubectl get configmap ${at.name} -n ${at.namespace} -o yaml`,
    );
  }
  const source = `the ConfigMap ${at.namespace}/${at.name}`;
  const advice = 'Pass --system-namespace if Remit runs elsewhere, or --keys.';
  const configMap = await client.get(configMaps, at).catch((error: unknown) => {
    throw isApiError(error, 403) ? new Error(`You may not read ${source}. ${advice}`) : error;
  });
  if (!configMap) throw new Error(`Cannot find ${source}. ${advice}`);
  return verifierFrom(source, jwksIn(configMap));
}

function verifierFrom(source: string, jwks: unknown): Verifier {
  try {
    return verifierOf(parseKeys(String(jwks)));
  } catch (error) {
    throw new Error(`${source}: ${messageOf(error)}`, { cause: error });
  }
}
