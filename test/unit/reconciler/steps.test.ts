import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { PolicySpec } from '../../../src/api/policy.ts';
import type { RequestSpec } from '../../../src/api/request.ts';
import type { Answer } from '../../../src/invoke/outcome.ts';
import { whyNotReady } from '../../../src/reconciler/causes.ts';
import { duration, ended, explained } from '../../../src/reconciler/ending.ts';
import { decidingPod, isCutShort } from '../../../src/reconciler/pods.ts';
import { RequestCache } from '../../../src/reconciler/request-cache.ts';
import { endingOf, resultProblem } from '../../../src/reconciler/result-check.ts';
import { place } from '../../../src/reconciler/result.ts';
import { type Change, changed, no, timeOf } from '../../../src/reconciler/status.ts';
import { failure, type Moment } from '../../../src/reconciler/step.ts';
import { judgeApprovals } from '../../../src/reconciler/steps/approval.ts';
import { overdue } from '../../../src/reconciler/steps/deadlines.ts';
import { storedBytes } from '../../../src/api/text.ts';
import type { KubeEvent, Pod, Workload } from '../../../src/reconciler/workload-types.ts';
import { Inventory } from '../../../src/resolve/inventory.ts';
import type { Approval } from '../../../src/signing/approval.ts';
import { EVERYTHING, NOW, platformPolicy, specOf, taskOf, world } from '../../support/world.ts';

function momentOf(spec: RequestSpec, rules: PolicySpec = {}, change: Change = {}): Moment {
  const policy = platformPolicy({ allow: [EVERYTHING], namespacePolicy: 'optional', ...rules });
  const { request, admitted, manifest } = world(policy).start(spec);
  const status = changed(
    request.status ?? {},
    { materialization: { startedAt: timeOf(NOW) }, ...change },
    NOW,
  );
  return { request, status, admitted, manifest, now: NOW };
}

const later = (moment: Moment, seconds: number): Moment => ({ ...moment, now: NOW + seconds * 1000 });
const answerOf = (content: string, more?: Partial<Answer>): Answer => ({
  content,
  truncated: false,
  missingCapabilities: [],
  ...more,
});
const object = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'dyn-a' } };

describe('deadlines', () => {
  const task = momentOf(
    taskOf({ execution: { timeoutSeconds: 60 } }),
    {},
    { execution: { phase: 'Running' } },
  );

  test('a task runs until its timeout', () => {
    expect(overdue(later(task, 59))).toEqual({ wakeAt: NOW + 60_000 });
    expect(overdue(later(task, 60)).end).toMatchObject({ phase: 'TimedOut', reason: 'TimedOut' });
  });

  test('a running agent without a task has no timeout, only a lifetime', () => {
    expect(overdue(later(momentOf(specOf()), 1e6))).toEqual({ wakeAt: undefined });
    const mortal = momentOf(specOf(), { limits: { maxLifetimeSeconds: 5000 } });
    expect(overdue(later(mortal, 4999))).toEqual({ wakeAt: NOW + 5_000_000 });
    expect(overdue(later(mortal, 5000)).end?.reason).toBe('LifetimeExceeded');
  });

  test('an agent that never starts fails with what kept it', () => {
    const stuck = momentOf(
      specOf(),
      {},
      { phase: 'Materializing', conditions: { Ready: no('Unschedulable', 'No node.') } },
    );
    expect(overdue(later(stuck, 900)).end).toMatchObject({
      reason: 'Unschedulable',
      message: 'The agent did not start within 900 s. No node.',
    });
  });
});

describe('approvals', () => {
  const approvals = [
    { name: 'writes', capabilities: ['*'], count: 2, approverGroups: ['security'], deadlineSeconds: 100 },
  ];
  const moment = momentOf(specOf({ delegation: { requestedCapabilities: ['a'] } }), { approvals });
  const by = (approver: string, more?: Partial<Approval>): Approval => ({
    v: 1,
    iat: NOW / 1000,
    uid: '',
    decision: '',
    verdict: 'approve',
    approver,
    groups: ['security'],
    ...more,
  });

  test.each([
    ['one approver twice', by('bob')],
    ['someone outside the group', by('carol', { groups: [] })],
  ])('%s is not enough', (_, second) => {
    expect(judgeApprovals(moment, [by('bob'), second])).toMatchObject({ hold: true, wakeAt: NOW + 100_000 });
  });

  test('an answer counts by when it was given, not by when it is read', () => {
    expect(
      judgeApprovals(later(moment, 500), [by('bob'), by('carol')]).change?.conditions?.Approved?.status,
    ).toBe('True');
    expect(
      judgeApprovals(later(moment, 500), [by('bob'), by('carol', { iat: NOW / 1000 + 101 })]).end?.reason,
    ).toBe('ApprovalTimedOut');
  });

  test('one rejection outweighs every approval', () => {
    expect(
      judgeApprovals(moment, [by('bob'), by('carol'), by('dan', { verdict: 'reject' })]).end?.reason,
    ).toBe('ApprovalRejected');
  });
});

describe('a result', () => {
  const { manifest, admitted } = momentOf(
    taskOf({ delegation: { workspace: 'notes', workspaceAccess: 'readWrite' } }),
  );

  test('fits both its limit and the room in the request, and is whole in an artifact whenever it is cut', async () => {
    const text = fc.string({
      unit: fc.constantFrom('a', 'ñ', '😀', '\u0001', '<', '"'),
      maxLength: 200,
      size: 'max',
    });
    await fc.assert(
      fc.property(text, fc.nat(300), fc.integer({ min: 2, max: 600 }), (content, limit, room) => {
        const limits = { ...manifest.limits, resultSizeLimitBytes: limit };
        const { result, artifact } = place(answerOf(content), { ...manifest, limits }, room);
        const shown = result?.content ?? '';
        expect(content.startsWith(shown) && shown.isWellFormed()).toBe(true);
        expect(Buffer.byteLength(shown)).toBeLessThanOrEqual(limit);
        expect(storedBytes(shown)).toBeLessThanOrEqual(room);
        expect(result?.truncated).toBe(shown !== content);
        expect(artifact?.files.result).toBe(shown === content ? undefined : content);
      }),
      { seed: 1 },
    );
  });

  test('points into the workspace only if the agent could write there', () => {
    const answer = answerOf('', { path: 'out.md' });
    expect(place(answer, manifest, 100).artifactRef).toEqual({ kind: 'PVC', name: 'notes', key: 'out.md' });
    expect(
      place(answer, { ...manifest, scope: { ...manifest.scope, workspaceAccess: 'readOnly' } }, 100)
        .artifactRef,
    ).toBeUndefined();
  });

  test("that is sensitive leaves none of the agent's words in status, whether it is an answer or an error", () => {
    const secret = momentOf(taskOf({ execution: { sensitive: true } }));
    expect(place(answerOf('key', { summary: 'also' }), secret.manifest, 100)).toEqual({
      artifact: { kind: 'Secret', files: { result: 'key', summary: 'also' } },
    });
    const outcome = { kind: 'failed', reason: 'TaskFailed', message: 'It failed.', detail: 'key' } as const;
    expect(endingOf(secret.admitted, outcome).message).toBe('It failed.');
    expect(endingOf(admitted, outcome).message).toBe('It failed. key');
  });

  test.each([
    ['JSON with the field', answerOf('{"summary":"s"}'), true],
    ["text with the result line's summary", answerOf('text', { summary: 's' }), true],
    ['JSON without it', answerOf('{}'), false],
    ['plain text', answerOf('summary'), false],
    ['the start of a longer answer', answerOf('{"summary":"s"}', { truncated: true }), false],
  ])('that is %s meets a schema that requires a summary: %#', (_, answer, valid) => {
    const resultSchemas = [{ type: 'object', required: ['summary'] }];
    const spawn = {
      maxConcurrent: 1,
      maxCreationsPerHour: 1,
      maxCreationsPerSession: 1,
      onComplete: [],
      resultSchemas,
    };
    expect(resultProblem({ ...admitted, spawn }, answer) === undefined).toBe(valid);
  });
});

describe('an ending', () => {
  test('is MissingCapability only for a run that failed', () => {
    const status = { observedMissingCapabilities: ['web.search'] };
    expect(explained({ ...failure('TaskFailed', ''), ofTask: true }, status).reason).toBe(
      'MissingCapability',
    );
    expect(
      explained({ phase: 'Completed', reason: 'Completed', message: '', ofTask: true }, status).reason,
    ).toBe('Completed');
    expect(explained(failure('ScopeRevoked', ''), status).reason).toBe('ScopeRevoked');
  });

  test('leaves the outcome of a task that had ended before', () => {
    const { status } = momentOf(specOf(), {}, { execution: { phase: 'Completed' } });
    expect(ended(status, failure('LifetimeExceeded', ''), NOW)).toMatchObject({
      phase: 'Failed',
      execution: { phase: 'Completed' },
    });
  });

  test('gives its duration as Go would read it', () => {
    expect([850, 42_000, 72_400, 3_605_000].map(duration)).toEqual(['850ms', '42s', '1m12s', '1h0m5s']);
  });
});

describe('pods', () => {
  const exited = (exitCode: number, deletionTimestamp?: string): Pod => ({
    ...object,
    metadata: { ...object.metadata, deletionTimestamp },
    status: { phase: 'Running', containerStatuses: [{ name: 'agent', state: { terminated: { exitCode } } }] },
  });
  const waiting = (reason: string, lastState = {}): Pod => ({
    ...object,
    status: {
      phase: 'Pending',
      containerStatuses: [{ name: 'agent', state: { waiting: { reason } }, lastState }],
    },
  });
  const event = (reason: string, message: string): KubeEvent => ({
    ...object,
    involvedObject: {},
    reason,
    message,
  });
  const job: Workload = object;

  test("a Job is settled by its agent's container, even while a sidecar runs, and not before its retries are used", () => {
    expect(decidingPod(job, [exited(0)], 0)).toBeDefined();
    expect(decidingPod(job, [exited(1)], 1)).toBeUndefined();
    expect(decidingPod(job, [exited(1), exited(2)], 1)).toEqual(exited(2));
  });

  test('a process that exits with 0 because it was told to stop has not succeeded', () => {
    expect(decidingPod(job, [exited(0, timeOf(NOW))], 0)).toBeUndefined();
  });

  test.each<[string, boolean, number, Pod[], string?]>([
    ['says so', true, 60, [], 'DeadlineExceeded'],
    ['has lost its last pod at its deadline', true, 60, [exited(1), exited(143, timeOf(NOW))]],
    ['has lost its pod before its deadline', false, 59, [exited(143, timeOf(NOW))]],
    ['has a pod that failed by itself', false, 60, [exited(1)]],
    ['has a pod that succeeded', false, 60, [exited(0)], 'DeadlineExceeded'],
    ['failed for another reason', false, 60, [], 'BackoffLimitExceeded'],
  ])('a Job that %s is cut short: %s', (_, expected, seconds, pods, reason) => {
    const conditions = reason ? [{ type: 'FailureTarget', status: 'True', reason }] : [];
    const timed = {
      ...job,
      spec: { activeDeadlineSeconds: 60 },
      status: { startTime: timeOf(NOW), conditions },
    };
    expect(isCutShort(timed, pods, NOW + seconds * 1000)).toBe(expected);
  });

  test.each<[string, Pod | undefined, KubeEvent?]>([
    ['Starting', waiting('ContainerCreating')],
    ['FailedMount', waiting('ContainerCreating'), event('FailedMount', 'secret "a" not found')],
    ['ErrImagePull', waiting('ErrImagePull')],
    ['CrashLoopBackOff', waiting('CrashLoopBackOff', { terminated: { exitCode: 1 } })],
    ['OOMKilled', waiting('CrashLoopBackOff', { terminated: { exitCode: 137, reason: 'OOMKilled' } })],
    ['QuotaExceeded', undefined, event('FailedCreate', 'pods "a" is forbidden: exceeded quota: q')],
    ['PodSecurityViolation', undefined, event('FailedCreate', 'violates PodSecurity "restricted:latest"')],
  ])('%s is told apart', (reason, pod, warning) => {
    expect(whyNotReady(job, pod, warning).reason).toBe(reason);
  });
});

describe('the cache of requests', () => {
  const { request } = momentOf(specOf());
  const version = (resourceVersion: string, status = request.status) => ({
    ...request,
    metadata: { ...request.metadata, resourceVersion },
    status,
  });
  const cacheOf = (resourceVersion: string) => {
    const cache = new RequestCache(new Inventory(), () => undefined);
    cache.put(version(resourceVersion));
    return { cache, entry: () => cache.withUid(request.metadata.uid) };
  };

  test("keeps the reconciler's own write when the watch brings an older version, and revives nothing", () => {
    const { cache, entry } = cacheOf('8');
    cache.written(version('10'));
    cache.put(version('9'));
    expect(entry()?.version).toBe('10');
    cache.remove(request);
    cache.written(version('11'));
    expect(entry()).toBeUndefined();
  });

  test('goes back to what the API server has after a restore', () => {
    const { cache, entry } = cacheOf('10');
    cache.correct(version('10'), version('3'));
    expect(entry()?.version).toBe('3');
  });

  test('keeps no spec or status of a request that is finished', () => {
    const { cache, entry } = cacheOf('1');
    cache.put(version('2', { ...request.status, phase: 'Completed' }));
    expect(entry()).toMatchObject({ phase: 'Completed', request: undefined });
    expect(cache.unsettled()).toEqual([]);
  });
});
