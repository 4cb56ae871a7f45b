// An agent for a Job over exec. It searches for its prompt at `context.searchUrl`, and reads the first page found.
// It needs nothing of Remit's: Node's fetch goes through the egress proxy by itself.

import { readFile } from 'node:fs/promises';

const { REMIT_TASK_DIR = '', REMIT_TOKEN_FILE = '', REMIT_GATEWAY_URL = '' } = process.env;

/** A refusal needs no handling: the gateway has noted it, and a failed run then ends as MissingCapability. */
async function get(url: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
  return response;
}

async function tokenFor(audience: string, scope: string): Promise<string> {
  const response = await get(`${REMIT_GATEWAY_URL}/token`, {
    method: 'POST',
    headers: { authorization: `Bearer ${await readFile(REMIT_TOKEN_FILE, 'utf8')}` },
    body: new URLSearchParams({ audience, scope }),
  });
  return ((await response.json()) as { access_token: string }).access_token;
}

const prompt = await readFile(`${REMIT_TASK_DIR}/prompt`, 'utf8');
const context = await readFile(`${REMIT_TASK_DIR}/context.json`, 'utf8');
const { searchUrl } = JSON.parse(context) as { searchUrl: string };

const found = await get(`${searchUrl}?q=${encodeURIComponent(prompt)}`, {
  headers: { authorization: `Bearer ${await tokenFor('search', 'web.search')}` },
});
const [page] = ((await found.json()) as { pages: string[] }).pages;
if (!page) throw new Error('The search found nothing.');

const content = await (await get(page)).text();
console.log(JSON.stringify({ remit: { summary: `Read ${page}.`, content } }));
