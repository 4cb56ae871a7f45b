import { z } from 'zod';
import type { Dropped, Lineage } from '../api/decision.ts';
import type { Scope } from '../api/manifest.ts';
import { STAMPED } from '../api/names.ts';
import type { StoredRequest } from '../api/request.ts';
import { Phase, type Admitted, type RequestStatus } from '../api/status.ts';
import { InvalidStamp, readStamp, StampedScope } from '../signing/stamp.ts';

const text = z.string();
const strings = z.array(text);

export const Losses = z.array(
  z.object({
    kind: text,
    item: text,
    by: text,
    policy: text.nullable(),
    rule: text.nullable(),
    message: text,
  }),
);

export const LineageShape = z.object({
  root: z.object({ type: text, name: text, namespace: text, groups: strings }),
  ancestors: z.array(z.object({ name: text, request: z.object({ name: text, uid: text }).optional() })),
});

/** What the tools rely on. The CRD stores these parts without a schema, and an export may have been edited. */
const StatusShape = z.compile(
  z.object({
    phase: Phase.optional(),
    revoked: Losses.optional(),
    admitted: z
      .object({
        at: text.refine((time) => !Number.isNaN(Date.parse(time))),
        metadata: z.object({ labels: z.record(text, text), annotations: z.record(text, text) }),
        dropped: Losses,
        lineage: LineageShape,
        approvals: z.array(
          z.object({ rule: text, count: z.int(), approverGroups: strings, deadlineSeconds: z.int() }),
        ),
        manifest: z.object({
          image: text,
          scope: StampedScope,
          features: strings,
          configMaps: strings,
          audiences: strings,
          env: z.array(z.object({ name: text })),
          network: z.object({ deniedRanges: strings, internal: strings }),
          limits: z.object({
            cpu: text,
            memory: text,
            timeoutSeconds: z.int(),
            resultSizeLimitBytes: z.int(),
          }),
          modelRoute: z
            .object({ baseUrl: text, apiKeySecret: z.object({ name: text }).optional() })
            .optional(),
        }),
      })
      .optional(),
  }),
);

export const NO_SCOPE: Scope = {
  capabilities: [],
  credentials: [],
  egress: [],
  skills: [],
  model: null,
  workspace: null,
  workspaceAccess: 'none',
};

/** What a request says about itself. None of it is verified. */
export interface Recorded {
  /** Empty if it is malformed. */
  status: RequestStatus;
  /** The field at which the status is malformed. */
  malformed?: readonly PropertyKey[];
  /** These three come from `status.admitted`, or until that is written from the stamp. */
  lineage?: Lineage;
  scope: Scope;
  dropped: Dropped[];
}

export function recorded(request: StoredRequest): Recorded {
  const malformed = StatusShape.safeParse(request.status ?? {}).error?.issues[0]?.path;
  const status = malformed ? {} : (request.status ?? {});
  return { status, malformed, ...(status.admitted ? fromStatus(status.admitted) : fromStamp(request)) };
}

const fromStatus = ({ lineage, manifest, dropped }: Admitted) => ({
  lineage,
  scope: manifest.scope,
  dropped,
});

function fromStamp({ metadata }: StoredRequest): Pick<Recorded, 'lineage' | 'scope' | 'dropped'> {
  try {
    const { claims, ceiling } = readStamp(metadata);
    const dropped: unknown = JSON.parse(metadata.annotations?.[STAMPED.dropped] ?? '[]');
    LineageShape.parse(claims.lineage);
    return { lineage: claims.lineage, scope: ceiling.scope, dropped: Losses.parse(dropped) as Dropped[] };
  } catch (error) {
    if ([InvalidStamp, SyntaxError, z.ZodError].some((kind) => error instanceof kind))
      return { scope: NO_SCOPE, dropped: [] };
    throw error;
  }
}

export const awaitsApproval = ({ phase, admitted, conditions }: RequestStatus): boolean =>
  phase === 'Admitted' &&
  admitted !== undefined &&
  (conditions?.some(({ type, status }) => type === 'Approved' && status === 'False') ?? false);
