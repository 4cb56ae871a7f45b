import { UnsignedInt } from '@marcbachmann/cel-js/evaluator';
import { afterAll, describe, expect, test } from 'vitest';
import { requests } from '../../src/api/resources.ts';
import { messageOf } from '../../src/api/text.ts';
import { kindOf, lookUp, type CelMap, type TypeValue, type Value } from '../../src/cel/values.ts';
import { until } from '../../src/dev/until.ts';
import { facts, type Outcome, outcomeOf } from '../support/cel.ts';
import { CONFORMANCE, REFUSED_BY_REMIT_ALONE } from '../support/cel-conformance.ts';
import { EXPRESSIONS, INLINE } from '../support/cel-expressions.ts';
import { startCluster } from '../support/cluster.ts';

const cluster = await startCluster({ servers: [] });
afterAll(cluster.stop);

const namespace = await cluster.namespace({ labels: { tier: 'prod' } });
const sample = facts().object as { metadata: { labels: object }; spec: object };
const object = {
  ...sample,
  metadata: { ...sample.metadata, namespace },
  spec: { ...sample.spec, task: { prompt: 'Review.', context: { inline: INLINE } } },
};

const API = '/apis/admissionregistration.k8s.io/v1';
const BATCH = 100;

type Answer = 'true' | 'false' | 'failed' | 'refused';

/** Has the API server run one validation, which the request's annotation picks. */
async function ask(policy: string, index: number): Promise<Answer> {
  const metadata = { ...object.metadata, annotations: { policy, index: String(index) } };
  try {
    await cluster.admin.create(requests, { ...object, metadata }, { dryRun: true });
    return 'true';
  } catch (error) {
    if (!messageOf(error).includes(`ValidatingAdmissionPolicy '${policy}'`)) throw error;
    return messageOf(error).endsWith('denied request: it is false') ? 'false' : 'failed';
  }
}

function createPolicy(name: string, conditions: string[]): Promise<unknown> {
  const spec = {
    matchConstraints: {
      resourceRules: [
        { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE'], resources: [requests.plural] },
      ],
    },
    matchConditions: [{ name: 'asked', expression: `object.metadata.annotations.policy == '${name}'` }],
    validations: conditions.map((condition, index) => ({
      expression: `object.metadata.annotations.index != '${index}' || (${condition}\n)`,
      message: 'it is false',
    })),
  };
  return cluster.admin.request({
    method: 'POST',
    path: `${API}/validatingadmissionpolicies`,
    body: { metadata: { name }, spec },
  });
}

let policies = 0;

/** What a ValidatingAdmissionPolicy makes of each condition. */
async function kubernetes(conditions: string[]): Promise<Answer[]> {
  const name = `oracle-${policies++}`;
  const refused = new Set<number>();
  await createPolicy(name, [...conditions, 'false']).catch((error: unknown) => {
    for (const [, index] of messageOf(error).matchAll(/spec\.validations\[(\d+)\]/g))
      refused.add(Number(index));
    return createPolicy(name, [
      ...conditions.map((condition, index) => (refused.has(index) ? 'true' : condition)),
      'false',
    ]);
  });
  await cluster.admin.request({
    method: 'POST',
    path: `${API}/validatingadmissionpolicybindings`,
    body: { metadata: { name }, spec: { policyName: name, validationActions: ['Deny'] } },
  });
  await until(`${name} to be enforced`, async () => (await ask(name, conditions.length)) === 'false');
  const answers: Answer[] = [];
  for (const index of conditions.keys())
    answers.push(refused.has(index) ? 'refused' : await ask(name, index));
  return answers;
}

/** A value written as CEL. */
function literal(value: Value): string {
  const entries = (map: CelMap) =>
    [...map.keys()].map((key) => `dyn(${literal(key)}): dyn(${literal(lookUp(map, key) as Value)})`);
  if (value instanceof Map) return `{${entries(value).join(', ')}}`;
  if (Array.isArray(value)) return `[${value.map((element) => `dyn(${literal(element)})`).join(', ')}]`;
  if (value instanceof Uint8Array) return `b'${Buffer.from(value).toString('hex').replace(/../g, '\\x$&')}'`;
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'number') return `double('${value}')`;
  if (value === null || typeof value !== 'object') return String(value);
  if (value instanceof UnsignedInt) return `${value.value}u`;
  throw new Error(`A ${kindOf(value)} has no literal.`);
}

/** True in Kubernetes if the expression has Remit's value there. Without a value, true if it has any. */
function claim(expression: string, outcome: Outcome): string {
  if (!('value' in outcome)) return `[${expression}\n].size() == 1`;
  if (kindOf(outcome.value as Value) === 'type') {
    return `(${expression}) == ${(outcome.value as TypeValue).name.replace('null', 'null_type')}`;
  }
  const expected = literal(outcome.value as Value);
  return `[${expression}\n].all(it, dyn(it) == dyn(${expected}) && type(dyn(it)) == type(dyn(${expected})))`;
}

/** The expressions that have a value in only one of Remit and Kubernetes, or another in each. */
async function disagreements(expressions: string[]) {
  const cases = expressions.map((expression) => ({ expression, remit: outcomeOf(expression, { object }) }));
  const claims = cases.map(({ expression, remit }) => claim(expression, remit));
  const batches = Array.from({ length: Math.ceil(claims.length / BATCH) }, (_, i) =>
    claims.slice(i * BATCH, (i + 1) * BATCH),
  );
  const answers = (await Promise.all(batches.map(kubernetes))).flat();
  return cases
    .map((found, index) => ({ ...found, kubernetes: answers[index] }))
    .filter(({ remit, kubernetes }) => 'value' in remit !== (kubernetes === 'true'));
}

describe.concurrent('Remit and a ValidatingAdmissionPolicy', () => {
  test('can be told apart by this comparison', async () => {
    const claims = [claim('1', { value: 1n }), claim('1', { value: 2n }), claim('1', { value: 1 })];
    expect(await kubernetes([...claims, '1 / 0 == 1', '1 +'])).toEqual([
      'true',
      'false',
      'false',
      'failed',
      'refused',
    ]);
  });

  test.each(Object.entries(EXPRESSIONS))('agree on %s', async (_, expressions) => {
    expect(await disagreements(expressions)).toEqual([]);
  });

  test("agree on the specification's cases, but for those that Remit is known to refuse", async () => {
    const found = await disagreements(CONFORMANCE.map(({ expression }) => expression));
    // The specification has a repeated key fail, where Kubernetes lets the last one win.
    const known = [...Object.values(REFUSED_BY_REMIT_ALONE), /^\{true:1,false:2,true:3\}/];
    expect(
      found.filter(
        ({ expression, remit }) => !('refused' in remit && known.some((kind) => kind.test(expression))),
      ),
    ).toEqual([]);
  });
});
