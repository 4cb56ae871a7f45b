import type { AuditRecord } from '../api/log.ts';
import { reachableSecrets } from '../api/manifest.ts';
import type { Situation } from '../policy/situation.ts';
import { boundedDrops } from '../resolve/admitted.ts';
import type { Review, Submission } from '../resolve/review.ts';
import { MAX_REFUSALS, type AdmissionRequest } from './protocol.ts';

const BLANK = '(not logged)';

const blank = (words?: string[]) => words?.map(() => BLANK);

/** Without the free text, where a secret could have been typed. */
function redacted(situation: Situation): Situation {
  const { metadata, spec } = situation;
  const { task, agent, ...rest } = spec;
  const { source, command, args, execCommand, envVars, ...plain } = agent ?? {};
  return {
    ...situation,
    metadata: {
      ...metadata,
      annotations: Object.fromEntries(Object.keys(metadata.annotations).map((key) => [key, BLANK])),
    },
    spec: {
      task: task && {
        prompt: BLANK,
        context: task.context && {
          configMapRefs: task.context.configMapRefs,
          inline: task.context.inline && {},
          packageRefs: task.context.packageRefs?.map(() => BLANK),
        },
      },
      agent: agent && {
        source: source && {},
        command: blank(command),
        args: blank(args),
        execCommand: blank(execCommand),
        envVars: envVars?.map((variable) =>
          variable.value === undefined ? variable : { name: variable.name, value: BLANK },
        ),
        ...plain,
      },
      ...rest,
    },
  };
}

export function decisionRecord(
  { metadata }: Submission,
  request: AdmissionRequest,
  review: Review & { audit: string[] },
): AuditRecord {
  const { allowed, dropped, refusals, audit, policies, situation } = review;
  return {
    event: 'admission',
    namespace: metadata.namespace,
    name: metadata.name,
    caller: request.userInfo.username,
    dryRun: request.dryRun ?? false,
    allowed,
    admitted: allowed ? review.manifest.scope : null,
    secrets: allowed ? reachableSecrets(review.manifest) : [],
    dropped: boundedDrops(dropped),
    refusals: refusals.slice(0, MAX_REFUSALS),
    audit: audit.slice(0, MAX_REFUSALS),
    policies,
    situation: situation && redacted(situation),
  };
}
