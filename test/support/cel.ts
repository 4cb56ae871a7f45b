import { messageOf } from '../../src/api/text.ts';
import { bind, type Facts } from '../../src/cel/bindings.ts';
import { Budget, EXPRESSION_STEPS } from '../../src/cel/budget.ts';
import { compile, CompileError } from '../../src/cel/compile.ts';

export function facts(changes: Partial<Facts> = {}): Facts {
  return {
    object: {
      apiVersion: 'agent.rossoctl.dev/v1alpha1',
      kind: 'DynamicAgentRequest',
      metadata: { name: 'review', namespace: 'team-a', labels: { team: 'a', constructor: 'x' } },
      spec: {
        mode: 'subagent',
        task: { prompt: 'Review pull request 7.' },
        agent: {
          image: { containerImage: 'ghcr.io/example/reviewer:1.2' },
          envVars: [
            { name: 'LOG_LEVEL', value: 'info' },
            { name: 'TOKEN', valueFrom: { secretKeyRef: { name: 'alice.github', key: 'token' } } },
          ],
          resources: { limits: { cpu: 1, memory: '1Gi' } },
        },
        delegation: { requestedCapabilities: ['github.pr.read'], requestedEgress: ['api.github.com'] },
        execution: { timeoutSeconds: 600 },
      },
    },
    requester: {
      type: 'user',
      name: 'alice',
      namespace: '',
      groups: ['reviewers'],
      extra: { scopes: ['read'] },
    },
    parent: null,
    session: { state: { research_done: true } },
    namespaceObject: { metadata: { name: 'team-a', labels: { tier: 'prod' } } },
    image: { registry: 'ghcr.io', repository: 'example/reviewer', tag: '1.2', digest: '' },
    now: new Date('2027-01-05T10:30:00Z'),
    ...changes,
  };
}

export function evaluate(source: string, changes?: Partial<Facts>): unknown {
  return compile(source, { variables: {} }).evaluate(bind(facts(changes)), new Budget(EXPRESSION_STEPS));
}

export type Outcome = { value: unknown } | { failed: string } | { refused: string };

/** An expression has a value, fails as it runs, or is refused when it is compiled. */
export function outcomeOf(source: string, changes?: Partial<Facts>): Outcome {
  try {
    return { value: evaluate(source, changes) };
  } catch (error) {
    return error instanceof CompileError ? { refused: error.message } : { failed: messageOf(error) };
  }
}
