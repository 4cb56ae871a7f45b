import { useState } from 'preact/hooks';
import { describeRefusal } from '../../api/decision.ts';
import { messageOf } from '../../api/text.ts';
import type { Trial } from '../protocol.ts';
import { postQuestion } from './api.ts';
import { CardHeader } from './card-header.tsx';
import { Facts, Grant, Notice } from './grant.tsx';

const example = (namespace: string) => `apiVersion: agent.rossoctl.dev/v1alpha1
kind: DynamicAgentRequest
metadata:
  name: review-pr-42
  namespace: ${namespace}
spec:
  agent:
    image:
      containerImage: ghcr.io/example/reviewer:1.0
  delegation:
    requestedCapabilities: [github.pr.read, github.admin]
    requestedEgress: [api.github.com]
`;

export function PlaygroundView({ namespace }: { namespace: string }) {
  const [outcome, setOutcome] = useState<Trial[] | string>();
  const [request] = useState(example(namespace));
  const [asking, setAsking] = useState(false);

  async function ask(form: FormData): Promise<void> {
    const field = (name: string) => form.get(name) as string;
    const groups = field('groups').split(',');
    setAsking(true);
    const answer = postQuestion({
      user: field('user').trim(),
      groups: groups.map((group) => group.trim()).filter(Boolean),
      request: field('request'),
      policies: field('policies'),
    });
    setOutcome(await answer.catch(messageOf));
    setAsking(false);
  }

  return (
    <div class="playground">
      <form
        spellcheck={false}
        onSubmit={(event) => {
          event.preventDefault();
          void ask(new FormData(event.currentTarget));
        }}
      >
        <label>
          Requester
          <input
            name="user"
            required
            defaultValue="alice"
            placeholder="system:serviceaccount:NAMESPACE:NAME"
          />
        </label>
        <label>
          Groups
          <input name="groups" placeholder="reviewers, security" />
        </label>
        <label class="wide">
          Request
          <textarea name="request" rows={15} required defaultValue={request} />
        </label>
        <label class="wide">
          Draft policies
          <textarea
            name="policies"
            rows={8}
            placeholder="Optional. Each stands in for the cluster's policy of the same name."
          />
        </label>
        <div class="actions wide">
          <button class="approve" disabled={asking}>
            Decide
          </button>
        </div>
      </form>
      <div class="outcome" aria-live="polite">
        {outcome === undefined && (
          <p class="empty">Try a request against the cluster's policies. Nothing is created.</p>
        )}
        {typeof outcome === 'string' ? (
          <Notice tone="failed" text={outcome} />
        ) : (
          outcome?.map((trial, index) => <TrialCard key={index} {...trial} />)
        )}
      </div>
    </div>
  );
}

function TrialCard({ namespace, name, allowed, workload, lines, refusals, warnings, approvals }: Trial) {
  const notes = [
    ...approvals.map(({ rule, count }) => `Needs ${count} approval(s) under ${rule}.`),
    ...warnings,
  ];
  return (
    <article aria-label={name}>
      <CardHeader
        namespace={namespace}
        name={name}
        tone={allowed ? 'running' : 'failed'}
        label={allowed ? 'Admitted' : 'Refused'}
      />
      {refusals.map((refusal, index) => (
        <Notice key={index} tone="failed" text={describeRefusal(refusal)} />
      ))}
      <Facts rows={workload} />
      {(allowed || lines.length > 0) && <Grant lines={lines} />}
      {notes.map((note) => (
        <Notice key={note} tone="waiting" text={note} />
      ))}
    </article>
  );
}
