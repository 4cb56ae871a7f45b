import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { answerOf, cutToBytes, KEPT_BYTES, MAX_RESULT_LINE, Transcript } from '../../../src/invoke/answer.ts';
import { readBoundedJson } from '../../../src/invoke/bounded-json.ts';

const seeded = { seed: 20_270_105, numRuns: 500 };
const line = (remit: unknown) => JSON.stringify({ remit });
const plain = (content: string) => ({ content, truncated: false, missingCapabilities: [] });
/** Half characters too. */
const anyText = fc.string({
  unit: fc.oneof(fc.string({ unit: 'binary', maxLength: 1 }), fc.constantFrom('\n', '\ud83d', '"', '\\')),
});

describe('the result line', () => {
  it.each([
    ['is absent', 'one\ntwo\n', plain('one\ntwo')],
    ['replaces the output with its content', `noise\n${line({ content: 'this' })}\r\n\n`, plain('this')],
    ['may have empty content', `noise\n${line({ content: '' })}`, plain('')],
    [
      'leaves the output as content if it has none',
      `kept\n${line({ summary: 's' })}\n`,
      { ...plain('kept'), summary: 's' },
    ],
    ['has structured content written as JSON', line({ content: { a: [1] } }), plain('{"a":[1]}')],
    [
      'is output when it is not last',
      `${line({ content: 'x' })}\nmore`,
      plain(`${line({ content: 'x' })}\nmore`),
    ],
    ['is output when it is cut short', '{"remit": {"content": "x"', plain('{"remit": {"content": "x"')],
    ['is output when remit is no object', line(['x']), plain(line(['x']))],
    [
      'has fields of the wrong type ignored',
      line({ summary: 1, path: {}, missingCapabilities: 'a' }),
      plain(''),
    ],
  ])('%s', (_, output, answer) => expect(answerOf(output)).toEqual(answer));

  it('may be followed by a few lines in a log, which stay in the output', () => {
    expect(answerOf(`a\n${line({ summary: 's' })}\nwarning\n`, { lines: 2 })).toEqual({
      ...plain('a\nwarning'),
      summary: 's',
    });
  });

  it('lists only what could be a capability or a host, once', () => {
    const missingCapabilities = [
      'a.read',
      'a.read',
      'two words',
      '*',
      7,
      '\u001b[2J',
      'x'.repeat(300),
      'b.example:8443',
    ];
    expect(answerOf(line({ missingCapabilities })).missingCapabilities).toEqual(['a.read', 'b.example:8443']);
  });

  it.each([
    ['out/a.md', 'out/a.md'],
    ['./a.md', 'a.md'],
    ['/workspace/out/a.md', 'out/a.md'],
    ['/etc/passwd', undefined],
    ['/workspace/../a', undefined],
    ['a/../../b', undefined],
    ['..\\b', undefined],
    ['a\nb', undefined],
    ['', undefined],
  ])('has the path %j read as %j', (path, expected) => expect(answerOf(line({ path })).path).toBe(expected));

  it('survives content that is nested too deeply to write out', () => {
    const nested = '['.repeat(200_000) + ']'.repeat(200_000);
    const { content, truncated } = answerOf(`{"remit": {"content": ${nested}}}`);
    expect(content === nested || truncated).toBe(true);
  });

  it('is read back after any output', async () => {
    await fc.assert(
      fc.property(anyText, anyText, anyText, (noise, summary, content) => {
        expect(answerOf(`${noise}\n${line({ summary, content })}\n`)).toEqual({
          ...plain(content.toWellFormed()),
          summary: summary.toWellFormed(),
        });
      }),
      seeded,
    );
  });

  it('gives a storable answer whatever it holds and wherever it is damaged', async () => {
    const value = fc.oneof(anyText, fc.array(anyText), fc.jsonValue());
    const report = fc.record(
      { summary: value, content: value, path: value, missingCapabilities: value },
      { requiredKeys: [] },
    );
    await fc.assert(
      fc.property(report, fc.nat(400), fc.oneof(fc.constant(''), anyText), (remit, at, damage) => {
        const text = line(remit);
        const {
          summary = '',
          content,
          path = 'a',
          missingCapabilities,
        } = answerOf(text.slice(0, at) + damage + text.slice(at));
        expect([summary, content, path].every((field) => field.isWellFormed())).toBe(true);
        expect(
          new URL(path.split('/').map(encodeURIComponent).join('/'), 'file:///workspace/').pathname,
        ).toMatch(/^\/workspace\/./);
        expect(missingCapabilities.join('')).toMatch(/^[!-~]*$/);
      }),
      { ...seeded, numRuns: 2000 },
    );
  });
});

describe('long output', () => {
  it('is cut between characters, as late as fits', async () => {
    await fc.assert(
      fc.property(fc.string({ unit: 'binary' }), fc.nat(40), (text, bytes) => {
        const cut = cutToBytes(text, bytes);
        const [next] = text.slice(cut.length);
        expect(text.startsWith(cut) && cut.isWellFormed()).toBe(true);
        expect(Buffer.byteLength(cut)).toBeLessThanOrEqual(bytes);
        if (next) expect(Buffer.byteLength(cut + next)).toBeGreaterThan(bytes);
      }),
      seeded,
    );
  });

  it.each([
    [KEPT_BYTES, false],
    [KEPT_BYTES + 1, true],
  ])('of %i bytes is truncated: %s', (bytes, truncated) => {
    expect(answerOf(`${'x'.repeat(bytes)}\n`).truncated).toBe(truncated);
  });

  it('takes bounded memory, and keeps a result line of the greatest length', () => {
    const transcript = new Transcript();
    const last = line({ summary: 'the end', content: 'y'.repeat(MAX_RESULT_LINE - 100) });
    for (let count = 0; count < 50; count++) transcript.append('x'.repeat(1_000_000));
    transcript.append(`\n${last}\n`);
    expect(String(transcript).length).toBeLessThan(10_000_000);
    const { summary, content, truncated } = answerOf(String(transcript));
    expect([summary, content[0], content.length, truncated]).toEqual(['the end', 'y', KEPT_BYTES, true]);
  });

  it('is truncated even when all that was kept of its end is blank', () => {
    const transcript = new Transcript();
    transcript.append(`${line({ content: 'early' })}${' '.repeat(KEPT_BYTES)}lost${' '.repeat(10_000_000)}`);
    expect(answerOf(String(transcript)).truncated).toBe(true);
  });
});

describe('a JSON reply', () => {
  function read(json: string, size: number) {
    const bytes = Buffer.from(json);
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
      bytes.subarray(n * size, (n + 1) * size),
    );
    return readBoundedJson(Readable.from(chunks));
  }

  it('of ordinary size arrives unchanged, however it is divided', async () => {
    await fc.assert(
      fc.property(fc.json({ stringUnit: anyText }), fc.integer({ min: 1, max: 9 }), async (json, size) => {
        expect(await read(json, size)).toBe(json);
      }),
      { ...seeded, numRuns: 200 },
    );
  });

  it('loses the middle of a very long string, and never half an escape', async () => {
    const text = `start${'\u0001"é\\'.repeat(1_500_000)}end`;
    const { long, after } = JSON.parse(await read(JSON.stringify({ long: text, after: 1 }), 65_521)) as {
      long: string;
      after: 1;
    };
    expect(long.length).toBeLessThan(text.length);
    expect(text.startsWith(long.slice(0, KEPT_BYTES + 1)) && text.endsWith(long.slice(-KEPT_BYTES))).toBe(
      true,
    );
    expect(after).toBe(1);
  });
});
