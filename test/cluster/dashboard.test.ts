import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Page } from 'playwright-core';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { summarize } from '../../src/analysis/summary.ts';
import { serviceAccountUser } from '../../src/api/names.ts';
import type { RequestSpec, StoredRequest } from '../../src/api/request.ts';
import { requests } from '../../src/api/resources.ts';
import { serveDashboard } from '../../src/dashboard/server.ts';
import { applyExamples } from '../../src/dev/examples.ts';
import { until } from '../../src/dev/until.ts';
import { binding } from '../../src/install/rbac.ts';
import { CHROMIUM, launchBrowser } from '../support/browser.ts';
import { REMIT, startCluster } from '../support/cluster.ts';
import { kubelet } from '../support/kubelet.ts';
import { ROOT } from '../support/run.ts';
import { stampingWorld } from '../support/stamped.ts';
import { follow, tenant } from '../support/tenant.ts';
import { EVERYTHING, namespacePolicy, platformPolicy, specOf, taskOf } from '../support/world.ts';

const cluster = await startCluster({
  servers: ['webhook', 'reconciler'],
  seed: ({ kubectl }) => applyExamples(kubectl, join(ROOT, 'policies')),
});
afterAll(cluster.stop);

const spawns = [{ name: 'dynamic', parents: ['dyn-*'], maxDepth: 2, approval: { count: 0 } }];
await cluster.apply(
  platformPolicy({ spawns }, 'dynamic-parents'),
  ...['remit-auditor', 'remit-approver'].map((name) =>
    binding({ name }, { kind: 'ClusterRole', name }, [{ kind: 'User', name: 'audrey' }]),
  ),
);

const dashboard = spawn(process.execPath, [
  REMIT,
  'dashboard',
  '-A',
  '--as=audrey',
  `--kubeconfig=${cluster.kubeconfig}`,
]);
afterAll(() => void dashboard.kill());
const address = new URL(String((await once(dashboard.stdout, 'data'))[0]));

const holding = (...requestedCapabilities: string[]) => ({ delegation: { requestedCapabilities } });

describe('the server', () => {
  const authorization = `Bearer ${address.hash.slice(1)}`;
  async function ask(
    path: string,
    headers: Record<string, string>,
    method = 'GET',
  ): Promise<IncomingMessage> {
    const [response] = (await once(
      httpRequest(new URL(path, address), { headers, method }).end(),
      'response',
    )) as [IncomingMessage];
    return response.destroy();
  }

  test.for<[string, string, Record<string, string>, number]>([
    ['its page', '/api/updates', { authorization, origin: address.origin }, 200],
    ['no token', '/api/updates', {}, 401],
    ['a wrong token', '/api/requests/x', { authorization: 'Bearer x' }, 401],
    ['no token and an encoded path', '/%61pi/updates', {}, 401],
    ['a foreign name for this machine', '/', { host: `rebound.example:${address.port}` }, 403],
    ["another site's page", '/api/updates', { authorization, origin: 'https://elsewhere.example' }, 403],
    ["another port's page", '/api/updates', { authorization, origin: 'http://127.0.0.1:1' }, 403],
  ])('answers a call with %s', async ([, path, headers, status]) => {
    expect((await ask(path, headers)).statusCode).toBe(status);
  });

  test('takes no verdict without the token, and lets its page load nothing from elsewhere', async () => {
    expect(address.hostname).toBe('127.0.0.1');
    expect((await ask('/api/requests/x/verdict', {}, 'POST')).statusCode).toBe(401);
    expect((await ask('/', {})).headers['content-security-policy']).toMatch(
      /^default-src 'none'(?!.*(unsafe|\*|http))/,
    );
  });
});

describe.skipIf(!CHROMIUM && !process.env.CI)('the page', () => {
  let launched: ReturnType<typeof launchBrowser> | undefined;
  afterAll(async () => (await launched)?.close());

  /** Any script error, violation of the page's policy or call to another origin fails the test. */
  async function open(url = address): Promise<Page> {
    const page = await (
      await (launched ??= launchBrowser())
    ).newPage({ viewport: { width: 1440, height: 860 } });
    page.setDefaultTimeout(45_000);
    const faults: string[] = [];
    page.on('pageerror', ({ message }) => faults.push(message));
    page.on('console', (entry) => /Content Security|Trusted/.test(entry.text()) && faults.push(entry.text()));
    page.on('request', (call) => new URL(call.url()).origin !== url.origin && faults.push(call.url()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url.href);
    return page;
  }

  const node = (page: Page, name: string) =>
    page.locator('.node', { has: page.getByText(name, { exact: true }) });
  const textOf = async (page: Page, selector: string) =>
    (await page.locator(selector).allInnerTexts()).join('\n');

  /** Set `REMIT_SCREENSHOTS` to a folder to get a picture of each view. */
  async function screenshot(page: Page, name: string): Promise<void> {
    const folder = process.env.REMIT_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}.png`), animations: 'disabled' });
  }

  test('draws lineage as it changes, and sets requested against admitted', async () => {
    const page = await open();
    await cluster.apply(namespacePolicy({ spawns }, 'dynamic-parents'));
    async function create(user: string, name: string, spec: RequestSpec, groups?: string[]) {
      const image = { containerImage: 'ghcr.io/example/reviewer:2.0' };
      const object = {
        metadata: { namespace: 'team1', name },
        spec: { ...spec, agent: { image, ...spec.agent } },
      };
      const created = await until(name, () =>
        cluster.as(user, groups).create<StoredRequest>(requests, object),
      );
      return follow(cluster.admin, created);
    }
    async function run(user: string, name: string, spec: RequestSpec, exitCode?: number) {
      const request = await create(user, name, spec);
      const pod = await request.newPod();
      await (exitCode === undefined
        ? kubelet(cluster.admin).run(pod)
        : kubelet(cluster.admin).exit(pod, exitCode));
      const agent = (await request.status()).generatedAgent?.name ?? '';
      return { ...request, user: serviceAccountUser('team1', agent) };
    }
    const job = (prompt: string, ...capabilities: string[]): RequestSpec => ({
      mode: 'subagent',
      task: { prompt },
      agent: { workloadType: 'job' },
      ...holding(...capabilities),
    });
    const orchestrator = serviceAccountUser('team1', 'research-orchestrator');

    const lead = await run(
      'alice',
      'release-captain',
      holding('github.pr.read', 'web.search', 'text.summarize'),
    );
    const [audit, notes] = await Promise.all([
      run(lead.user, 'audit-dependencies', job('Audit the dependencies.', 'web.search', 'text.summarize')),
      run(lead.user, 'draft-notes', job('Draft the notes.', 'text.summarize', 'github.issues.read')),
      run(orchestrator, 'survey-papers', job('Survey the field.', 'web.search'), 0),
      run(orchestrator, 'summarize-findings', job('Summarize.', 'text.summarize', 'github.issues.read')),
      run(orchestrator, 'check-citations', job('Check them.', 'web.search'), 1),
      run('bob', 'docs-assistant', holding('text.summarize')),
      create(
        'carol',
        'review-pr-42',
        {
          mode: 'subagent',
          task: { prompt: 'Review PR #42 for security issues, and comment on what you find.' },
          agent: { workloadType: 'job', modelRef: 'default-coding-model' },
          delegation: {
            requestedCapabilities: ['github.pr.read', 'github.pr.write', 'github.admin'],
            requestedCredentials: ['github-write-token'],
            requestedEgress: ['api.github.com', 'pastebin.com'],
          },
        },
        ['maintainers'],
      ),
    ]);
    await Promise.all([
      run(audit.user, 'look-up-advisories', job('Look them up.', 'web.search')),
      run(audit.user, 'check-licences', job('Check them.', 'web.search', 'github.pr.read'), 0),
    ]);

    const line = ['alice', 'release-captain', 'audit-dependencies', 'look-up-advisories'];
    const lefts = () => Promise.all(line.map(async (name) => (await node(page, name).boundingBox())?.x));
    await expect.poll(lefts).toEqual([24, 270, 516, 762]);
    await expect
      .poll(() => textOf(page, '.filter'))
      .toMatch(/All 10\sActive 6\sWaiting 1\sNarrowed 4\sFailed 1/);
    expect(page.url()).toBe(`${address.origin}/`);

    await node(page, 'review-pr-42').click();
    await expect
      .poll(() => textOf(page, 'aside [data-outcome=dropped]'))
      .toMatch(/github.admin\s+Dropped by platform › baseline › no-admin\s+Admin rights[^]*pastebin.com/);
    expect(await textOf(page, 'aside [data-outcome=admitted] code')).toContain(
      'github.pr.write\ngithub-write-token',
    );
    await screenshot(page, 'dashboard');

    await cluster.admin.delete(requests, notes);
    await expect.poll(() => node(page, 'draft-notes').count()).toBe(0);
    await page.getByRole('searchbox').fill('secret:github-write');
    await expect.poll(() => textOf(page, '.node strong')).toBe('carol\nreview-pr-42');
  });

  test("approves and rejects, shows a refusal, and keeps an agent's text as text", async () => {
    const prompt = '<img src=x onerror=alert(1)><b>bold</b>\u202e';
    const team = await tenant(cluster);
    const spec = taskOf({ task: { prompt }, ...holding('github.pr.write') });
    const [wanted, unwanted] = await Promise.all([
      team.ask('wanted', spec),
      team.ask('unwanted', spec),
      team.ask('own', spec, cluster.as('audrey')),
    ]);
    const page = await open();
    await page.getByRole('tab', { name: 'Approvals' }).click();
    const card = (name: string) => page.getByRole('article', { name, exact: true });
    async function answer(name: string, verdict: string): Promise<void> {
      await card(name).getByRole('button', { name: verdict }).click();
      await card(name).getByLabel('Reason').fill('seen it');
      await card(name)
        .getByRole('button', { name: `Yes, ${verdict} ${name}` })
        .click();
    }

    expect(await card('wanted').locator('pre').innerText()).toBe(
      '<img src=x onerror=alert(1)><b>bold</b>\\u202e',
    );
    expect(await page.locator('pre *').count()).toBe(0);
    await answer('own', 'approve');
    expect(await card('own').getByRole('alert').innerText()).toContain(
      'you cannot answer for your own request',
    );
    await screenshot(page, 'approvals');
    await answer('wanted', 'approve');
    await answer('unwanted', 'reject');
    await wanted.reaches({ phase: 'Materializing' });
    await unwanted.reaches({ phase: 'Failed', message: 'Rejected by audrey: seen it' });
    await expect.poll(async () => (await card('wanted').count()) + (await card('unwanted').count())).toBe(0);
  });

  test('tries a request against live and draft policies, and creates nothing', async () => {
    const page = await open();
    await page.getByRole('tab', { name: 'Playground' }).click();
    async function decides(field: string, text: string, outcome: RegExp): Promise<void> {
      await page.locator(`[name=${field}]`).fill(text);
      await page.getByRole('button', { name: 'Decide' }).click();
      await expect.poll(() => textOf(page, '.outcome')).toMatch(outcome);
    }
    const example = (await page.locator('[name=request]').inputValue()).replace(
      /namespace: .*/,
      'namespace: team1',
    );
    const draft = namespacePolicy({ allow: [{ name: 'images', images: ['*'] }] }, 'team1');

    await decides('request', example.replace('review-pr-42', 'tried'), /Admitted[^]*2 of the 3[^]*no-admin/);
    await screenshot(page, 'playground');
    await decides('policies', stringify(draft), /0 of the 3/);
    await decides('user', serviceAccountUser('team1', 'stranger'), /Refused[^]*SpawnNotAllowed/);
    await decides(
      'policies',
      stringify({ ...draft, spec: { alow: [] } }),
      /policies:\d+:\d+.*unknown field "alow"/,
    );
    expect(await cluster.admin.get(requests, { namespace: 'team1', name: 'tried' })).toBeUndefined();
  });

  test('says what is missing when it is opened without the token', async () => {
    const page = await open(new URL(address.origin));
    expect(await page.getByRole('alert').innerText()).toContain('Open the whole address');
  });

  test('draws only what is in sight of 1,000 requests, and finds any of them', async () => {
    const { signer, start } = await stampingWorld(
      platformPolicy({ allow: [EVERYTHING], namespacePolicy: 'optional' }),
    );
    const names = Array.from({ length: 1000 }, (_, index) => `agent-${1000 + index}`);
    const agents = names.map((name) => start(name, specOf(holding(`tool.${name}`))));
    const entries = new Map(
      agents.map(({ request }) => [request.metadata.uid, { request, summary: summarize(request) }]),
    );
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const url = await serveDashboard({
      port: 0,
      signal: stop.signal,
      page: pathToFileURL(join(ROOT, 'dist/bin/dashboard/')),
      setting: { context: 'test', namespace: 'team1', defaultNamespace: 'team1' },
      client: cluster.admin,
      feed: { entries, listeners: new Set(), problem: () => null },
      verifier: () => Promise.resolve(signer),
      playground: () => Promise.resolve([]),
    });

    const page = await open(new URL(url));
    await page.getByRole('button', { name: 'Show 988 more' }).click();
    await node(page, 'agent-1000').waitFor();
    await page.locator('.graph').hover();
    await page.mouse.wheel(0, 100_000);
    await node(page, 'agent-1999').waitFor();
    expect(await page.locator('.graph :is(.node, path)').count()).toBeLessThan(100);
    await screenshot(page, 'thousand');
    await page.getByRole('searchbox').fill('tool.agent-1500');
    await node(page, 'agent-1500').click();
    await expect.poll(() => textOf(page, 'aside')).toMatch(/Verified[^]*tool.agent-1500/);

    stop.abort();
    expect(await page.getByRole('alert').innerText()).toContain('not running any more');
  });
});
