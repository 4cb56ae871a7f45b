import type { Line } from '../../analysis/detail.ts';
import { printable } from '../../api/text.ts';

const HEADINGS: Record<string, string> = {
  capabilities: 'Capabilities',
  credentials: 'Credentials',
  egress: 'Egress',
  skills: 'Skills',
  model: 'Model',
  workspace: 'Workspace',
  workspaceAccess: 'Access',
  features: 'Features',
  configMaps: 'ConfigMaps',
  imagePullSecrets: 'Pull secret',
  audiences: 'Audiences',
  images: 'Image',
};

const MARKS = { admitted: '✓', dropped: '✕', revoked: '✕' };

/** Requested against admitted, with the reason for each loss. */
export function Grant({ lines }: { lines: Line[] }) {
  const kinds = new Set([...Object.keys(HEADINGS), ...lines.map(({ kind }) => kind)]);
  const kept = lines.filter(({ outcome }) => outcome === 'admitted').length;
  return (
    <section>
      <h3>
        Scope{' '}
        <span>{lines.length > 0 ? `${kept} of the ${lines.length} requested` : 'nothing requested'}</span>
      </h3>
      <dl class="grant">
        {[...kinds].flatMap((kind) => {
          const own = lines.filter((line) => line.kind === kind);
          return own.length === 0
            ? []
            : [
                <dt key={kind}>{HEADINGS[kind] ?? kind}</dt>,
                <dd key={`${kind} items`}>
                  {own.map((line) => (
                    <Item key={line.item} {...line} />
                  ))}
                </dd>,
              ];
        })}
      </dl>
    </section>
  );
}

function Item({ item, outcome, cause }: Line) {
  return (
    <div class="item" data-outcome={outcome}>
      <i role="img" aria-label={outcome}>
        {MARKS[outcome]}
      </i>
      <code>{printable(item)}</code>
      {cause && (
        <p>
          <b>
            {outcome === 'revoked' ? 'Revoked' : 'Dropped'} by {cause.by}
            {[cause.policy, cause.rule].map((name) => name && ` › ${name}`)}
          </b>
          {printable(cause.message)}
        </p>
      )}
    </div>
  );
}

export function Facts({ rows }: { rows: [string, string][] }) {
  return (
    <dl>
      {rows.flatMap(([heading, value]) => [
        <dt key={heading}>{heading}</dt>,
        <dd key={`${heading} value`}>{printable(value)}</dd>,
      ])}
    </dl>
  );
}

export function Notice({ tone, text }: { tone: 'failed' | 'waiting'; text: string }) {
  return (
    <p class="notice" role={tone === 'failed' ? 'alert' : 'status'} data-tone={tone}>
      {printable(text, { multiline: true })}
    </p>
  );
}
