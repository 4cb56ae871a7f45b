import { hash } from 'node:crypto';
import canonicalize from 'canonicalize';

export const sha256 = (text: string): string => hash('sha256', text);

/** Names a JSON value whatever the order of its keys (RFC 8785). */
export function digest(value: unknown): string {
  return `sha256:${sha256(canonicalize(value) ?? '')}`;
}
