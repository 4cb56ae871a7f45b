import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { History } from '../../../src/analysis/audit/history.ts';
import { recordOn, type Logged } from '../../../src/analysis/audit/log-records.ts';
import { parsePeriod } from '../../../src/analysis/audit/period.ts';
import { blankedReads } from '../../../src/analysis/audit/policy-reads.ts';
import { replayer } from '../../../src/analysis/audit/replay.ts';
import { NO_SCOPE } from '../../../src/analysis/recorded.ts';
import type { Revoked } from '../../../src/api/decision.ts';
import type { AuditRecord } from '../../../src/api/log.ts';
import type { PolicySpec } from '../../../src/api/policy.ts';
import type { KubeObject } from '../../../src/api/resources.ts';
import { compilePolicy } from '../../../src/policy/compile.ts';
import { logLine, stampingWorld, startRecord } from '../../support/stamped.ts';
import { EVERYTHING, namespacePolicy, platformPolicy, specOf, taskOf } from '../../support/world.ts';

const who = { namespace: 'team1', name: 'reader', uid: 'uid-1' };
const at = (hour: number) => `2027-01-05T${hour}:00:00.000Z`;
const start = startRecord(who, {
  admitted: { ...NO_SCOPE, capabilities: ['db.read'], credentials: ['db'], egress: ['db.example.com'] },
  secrets: ['db', 'llm'],
});
const revocation = (...items: [Revoked['kind'], string][]): AuditRecord => ({
  event: 'revocation',
  ...who,
  revoked: items.map(([kind, item]) => ({
    kind,
    item,
    by: 'platform',
    policy: null,
    rule: null,
    message: '',
  })),
});
const END: AuditRecord = { event: 'end', ...who, agent: 'dyn-reader', phase: 'Failed' };
const LIFE = [
  logLine(at(10), start),
  logLine(at(11), start),
  logLine(at(12), revocation(['capabilities', 'db.read'])),
  logLine(at(14), revocation()),
  logLine(
    at(16),
    revocation(['capabilities', 'db.read'], ['credentials', 'db'], ['egress', 'db.example.com']),
  ),
  logLine(at(18), END),
];

function historyOf(lines: string[]): History {
  const history = new History();
  for (const record of lines.flatMap((line) => recordOn(line) ?? [])) history.add(record);
  return history;
}

describe('who held what', () => {
  const heldAt = (time: string, lines = LIFE) =>
    historyOf(lines)
      .holders(parsePeriod(time))
      .flatMap(({ holds, secrets, hosts }) => [...holds.capabilities, ...hosts, ...secrets]);
  const all = ['db.read', 'db.example.com', 'db', 'llm'];

  test.for<[string, string, string[]]>([
    ['nothing before the start', '2027-01-05T09:59:59Z', []],
    ['everything from the first start', '2027-01-05T10:00:00Z', all],
    ['no capability once it is revoked', '2027-01-05T13:00Z', all.slice(1)],
    ['the capability again when policy has come back', '2027-01-05T16:00+01:00', all],
    ['a revoked Secret until the pod has ended', '2027-01-05T17:59:59Z', ['db', 'llm']],
    ['nothing after the end', '2027-01-05T18:00:01Z', []],
    ['in a day, all that it held at any point', '2027-01-05', all],
    ['in a period, what came back during it', `${at(13)}/${at(17)}`, all],
    ['nothing on the next day', '2027-01-06', []],
  ])('%s', ([, time, held]) => expect(heldAt(time)).toEqual(held));

  test('an agent without an end is still running', () => {
    expect(heldAt('2030-01-01', LIFE.slice(0, 2))).toEqual(all);
  });

  test('neither order nor repeats change the answer', async () => {
    const lines = fc.shuffledSubarray([...LIFE, ...LIFE], { minLength: 2 * LIFE.length });
    await fc.assert(
      fc.property(lines, fc.integer({ min: 10, max: 20 }), (shuffled, hour) => {
        const period = parsePeriod(at(hour));
        expect(historyOf(shuffled).holders(period)).toEqual(historyOf(LIFE).holders(period));
      }),
      { seed: 7 },
    );
  });

  test('an end without its start is pointed out, unless nothing ever ran', () => {
    const startless = (end: AuditRecord, hour: number) =>
      historyOf([logLine(at(18), end)]).startless(parsePeriod(at(hour)));
    expect(startless(END, 12)).toMatchObject([who]);
    expect(startless(END, 19)).toEqual([]);
    expect(startless({ ...END, agent: undefined }, 12)).toEqual([]);
  });
});

test.for(['2027-01-05T12:00:00', '05/01/2027', '2027-02-30', 'last Tuesday', '', '2027-01-06/2027-01-05'])(
  'the time "%s" is refused, not guessed at',
  (text) => expect(() => parsePeriod(text)).toThrow(/Expected a time with its zone|ends before/),
);

describe('a line', () => {
  const line = logLine(at(10), start);

  test.for([
    `[pod/remit-reconciler-5d8f-x2/reconciler] ${line}`,
    `[pod/remit-reconciler-5d8f-x2/reconciler] 2027-01-05T10:00:00.123456789Z ${line}\r`,
    `2027-01-05T10:00:00.1Z stdout F ${line}`,
    JSON.stringify({ log: `${line}\n`, stream: 'stdout' }),
    `\uFEFF${line}`,
    line.replace(at(10), '2027-01-05 11:00:00 +0100'),
  ])('is read through its wrapping (%#)', (wrapped) => {
    expect(recordOn(wrapped)).toMatchObject({ time: Date.parse(at(10)), secrets: ['db', 'llm'] });
  });

  test.for([
    '',
    'Defaulted container "x"',
    '{"level":"info","msg":"ready"}',
    '{"event":"start","app":"other"}',
  ])('of something else is passed over: %s', (other) => expect(recordOn(other)).toBeUndefined());

  test("cannot be forged by a requester's text inside another record", () => {
    const refusal = { reason: 'InvalidRequest', field: 'spec', message: logLine(at(11), END) } as const;
    const carrier = logLine(at(11), {
      event: 'refusal',
      ...who,
      caller: '',
      kind: '',
      operation: '',
      refusals: [refusal],
    });
    expect(recordOn(carrier)).toBeUndefined();
  });

  test('that is a damaged record is an error', () => {
    expect(() => recordOn(line.slice(0, -20))).toThrow('cut short');
    expect(() => recordOn(line.replace('"secrets"', '"sekrets"'))).toThrow(/^secrets: /);
  });
});

describe('replay', () => {
  const TEAM = namespacePolicy({ allow: [EVERYTHING] });
  const base = (spec: PolicySpec = {}) =>
    platformPolicy({ allow: [EVERYTHING], deny: [{ name: 'admin', capabilities: ['*.admin'] }], ...spec });
  const SPEC = taskOf({ delegation: { requestedCapabilities: ['db.read', 'db.admin'] } });

  async function replayed(
    then: KubeObject[],
    given: KubeObject[],
    spec: unknown = SPEC,
    edit = (line: string) => line,
  ) {
    const line = logLine(at(10), (await stampingWorld(...then)).decision('reader', spec));
    const { replay, message } = replayer(given.map(compilePolicy))(
      recordOn(edit(line)) as Logged<'admission'>,
    );
    return `${replay}: ${message}`;
  }

  test('confirms an admission, picking the version of the time from among others', async () => {
    expect(await replayed([base(), TEAM], [base(), base({ deny: [] }), TEAM])).toMatch(/^Confirmed/);
  });

  test('confirms a refusal, under the clock of the time', async () => {
    const policies = [
      base({ require: [{ name: 'later', expression: "now > timestamp('2027-01-05T12:00:01Z')" }] }),
      TEAM,
    ];
    expect(await replayed(policies, policies)).toMatch(/^Confirmed/);
  });

  test('names the digest of a policy that it was not given', async () => {
    expect(await replayed([base(), TEAM], [base({ deny: [] }), TEAM])).toBe(
      `PoliciesMissing: needs platform/base ${compilePolicy(base()).digest}`,
    );
  });

  test('says how a logged decision differs from what the policies give', async () => {
    const widen = (line: string) => line.replace('"capabilities":["db.read"]', '"capabilities":["db.admin"]');
    expect(await replayed([base(), TEAM], [base(), TEAM], SPEC, widen)).toBe(
      'Differs: only the log has db.admin; only the replay has db.read',
    );
  });

  test('survives a damaged situation', async () => {
    const damage = (line: string) => line.replace('"lineage"', '"x"');
    expect(await replayed([base(), TEAM], [base(), TEAM], SPEC, damage)).toMatch(
      /^Differs: the logged situation is malformed/,
    );
  });

  test('has nothing to replay for a request that never reached policy', async () => {
    expect(await replayed([base(), TEAM], [base()], { typo: true })).toMatch(/^Skipped/);
  });

  test.for([
    ["object.spec.task.prompt == 'Work.'", /^Inconclusive: only the log has an admission/],
    [
      "object.spec.task.prompt != ''",
      /^Inconclusive: the same decision, but platform\/base may read object.spec.task.prompt/,
    ],
  ] as const)(
    'confirms nothing when a policy asks %s, even if the answers agree',
    async ([expression, expected]) => {
      const policies = [base({ require: [{ name: 'prompt', expression }] }), TEAM];
      expect(await replayed(policies, policies)).toMatch(expected);
    },
  );

  const readsOf = (expression: string) => {
    const policy = compilePolicy(platformPolicy({ variables: [{ name: 'v', expression }] }));
    expect(policy.problems).toEqual([]);
    return blankedReads(policy).map((field) => field.split('.').at(-1));
  };

  test.for<[string, string[]]>([
    ["'x' in object.metadata.labels && has(object.spec.task) && has(object.spec.agent.command)", []],
    ["namespaceObject.metadata.annotations['tier'] == 'object'", []],
    ["object.metadata.annotations['ticket']", ['annotations']],
    ["object.spec.?task.?prompt.orValue('').contains('x')", ['prompt']],
    ['has(object.spec.task.context.inline.x)', ['inline']],
    ["object.spec.agent.envVars.exists(e, e.value == 'x')", ['envVars']],
    ["[object.spec.task].all(t, t.prompt == 'x')", ['prompt', 'inline', 'packageRefs']],
  ])('%s may read the blanked fields %j', ([expression, fields]) =>
    expect(readsOf(expression)).toEqual(fields),
  );

  test('knows of every field that the log blanks', async () => {
    const text = 'private';
    const spec = specOf({
      task: { prompt: text, context: { inline: { text }, packageRefs: [text] } },
      agent: {
        source: { gitUrl: text },
        command: [text],
        args: [text],
        execCommand: [text],
        envVars: [{ name: 'A', value: text }],
      },
    });
    const { situation } = (await stampingWorld(base(), TEAM)).decision('reader', spec) as {
      situation: { spec: unknown };
    };
    const changed = (a: unknown, b: unknown, path: string): string[] =>
      typeof a === 'object' && a !== null && !Array.isArray(a)
        ? Object.entries(a).flatMap(([key, part]) =>
            changed(part, (b as Record<string, unknown>)[key], `${path}.${key}`),
          )
        : JSON.stringify(a) === JSON.stringify(b)
          ? []
          : [path];
    const blanked = changed(spec, situation.spec, 'object.spec');
    expect(blanked).toHaveLength(8);
    expect(blanked.filter((field) => readsOf(field).length === 0)).toEqual([]);
  });
});
