import { charge } from '../budget.ts';
import { fail } from '../errors.ts';
import { Opaque } from '../values.ts';
import { parseIpv6 } from './network.ts';
import type { Table } from './table.ts';

// These follow Go's net/url. JavaScript's URL would drop default ports, resolve `..` and rewrite hosts.
const PARTS = /^(?:([a-z][a-z\d+.-]*):|(?=\/|\*$))([^?]*)(?:\?(.*))?$/is;
const USER = /^[\w.:~!$&'()*+,;=%@-]*$/;
const NAME = /^(?:[\w.:~!$&'()*+,;=<>"\]\u0080-\uffff-]|%[89a-f][\da-f]|%25)*$/i;
const BAD_ESCAPE = /%(?![\da-f]{2})/i;

interface Parts {
  scheme: string;
  host: string;
  hostname: string;
  port: string;
  path: string;
  query: string;
}

export class Url extends Opaque {
  readonly kind = 'URL';
  readonly identity: string;
  readonly parts: Parts;

  constructor(text: string, parts: Parts) {
    super();
    this.identity = parts.scheme + text.slice(parts.scheme.length);
    this.parts = parts;
  }
}

function unescape(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}

function splitHost(host: string): { hostname: string; port: string } | undefined {
  const [, address, zone = '', literalPort = ''] = /^\[([^%]*)(%25[\w.-]+)?\](?::(\d*))?$/.exec(host) ?? [];
  if (address !== undefined) {
    return parseIpv6(address) === undefined
      ? undefined
      : { hostname: unescape(address + zone), port: literalPort };
  }
  const colon = host.includes(':') ? host.lastIndexOf(':') : host.length;
  const port = host.slice(colon + 1);
  return NAME.test(host) && /^\d*$/.test(port)
    ? { hostname: unescape(host.slice(0, colon)), port }
    : undefined;
}

/** Kubernetes checks a URL as an HTTP request line, where `//` alone starts no host and `#` no fragment. */
function parse(text: string, as: 'request' | 'reference'): Parts | undefined {
  charge(20 + text.length);
  const match = /[^ -~\u0080-\uffff]/.test(text) ? null : PARTS.exec(text);
  if (!match) return undefined;
  const [, scheme = '', rest = '', query = ''] = match;
  const hasHost = rest.startsWith('//') && (scheme !== '' || (as === 'reference' && !rest.startsWith('///')));
  const [, user = '', host = '', path = ''] = hasHost
    ? (/^\/\/(?:([^/]*)@)?([^/]*)(.*)$/s.exec(rest) ?? [])
    : ['', '', '', scheme === '' || rest.startsWith('/') ? rest : ''];
  const split = splitHost(host);
  if (!split || !USER.test(user) || BAD_ESCAPE.test(user) || BAD_ESCAPE.test(path)) return undefined;
  return { scheme: scheme.toLowerCase(), host: unescape(host), ...split, path, query };
}

function toUrl(text: string): Url {
  const [reference = '', ...fragment] = text.split('#');
  const parts =
    parse(text, 'request') && !BAD_ESCAPE.test(fragment.join('#')) && parse(reference, 'reference');
  return parts ? new Url(text, parts) : fail(`'${text}' is not an absolute URL or path`);
}

/** A path that is escaped in full is kept as written; any other is escaped afresh, byte by byte. */
function escapedPath({ parts: { path } }: Url): string {
  charge(4 + (path.length >> 3));
  if (/^[\w.~!$&'()*+,;=:@[\]%/-]*$/.test(path)) return path;
  charge(20 * path.length);
  return Buffer.from(path)
    .toString('latin1')
    .replace(/%([\da-f]{2})|./gis, (text, hex?: string) => {
      const byte = hex ? parseInt(hex, 16) : text.charCodeAt(0);
      const character = String.fromCharCode(byte);
      return /[\w.~$&+,/:;=@-]/.test(character)
        ? character
        : `%${byte.toString(16).toUpperCase().padStart(2, '0')}`;
    });
}

function parseQuery({ parts: { query } }: Url): Map<string, string[]> {
  charge(10 + 8 * query.length);
  const values = new Map<string, string[]>();
  for (const pair of query.replaceAll('+', ' ').split('&')) {
    if (pair === '' || pair.includes(';') || BAD_ESCAPE.test(pair)) continue;
    const [key = '', ...value] = pair.split('=').map(unescape);
    values.getOrInsert(key, []).push(value.join('='));
  }
  return values;
}

export const url = (): Table => ({
  'url(string): URL': toUrl,
  'isURL(string): bool': (text: string) => parse(text, 'request') !== undefined,
  'URL.getScheme(): string': ({ parts }: Url) => parts.scheme,
  'URL.getHost(): string': ({ parts }: Url) => parts.host,
  'URL.getHostname(): string': ({ parts }: Url) => parts.hostname,
  'URL.getPort(): string': ({ parts }: Url) => parts.port,
  'URL.getEscapedPath(): string': escapedPath,
  'URL.getQuery(): map<string, list<string>>': parseQuery,
});
