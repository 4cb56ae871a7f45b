import { hash } from 'node:crypto';
import { configure } from 'safe-stable-stringify';

/** Sorts keys, and throws on what JSON cannot carry. It is several times faster than the RFC's own package. */
const canonicalize = configure({ strict: true });

export const sha256 = (text: string): string => hash('sha256', text);

/** Names a JSON value whatever the order of its keys (RFC 8785). */
export function digest(value: unknown): string {
  return `sha256:${sha256(canonicalize(value) ?? '')}`;
}
