import { compareQuantities } from '../api/quantity.ts';
import type { Protocol, RequestSpec, WorkloadType } from '../api/request.ts';

/** The protocols that each workload type takes. The first is its default. */
export const PROTOCOLS: Record<WorkloadType, [Protocol, ...Protocol[]]> = {
  deployment: ['a2a', 'acp'],
  job: ['exec', 'a2a'],
  sandbox: ['a2a', 'acp', 'exec'],
};

const PORT = { name: 'http', port: 8080, targetPort: 8000, protocol: 'TCP' } as const;

/** An unstated limit rises to a stated request. */
const atLeast = (request: string | number | undefined, limit: string) =>
  request !== undefined && compareQuantities(request, limit) > 0 ? request : limit;

/**
 * The spec as CEL and the manifest see it. Defaults live here and not in the CRD, which would write them into stored
 * specs and change their digests. Amounts are not yet capped by policy.
 */
export function withDefaults(spec: RequestSpec) {
  const { mode = 'standalone', agent = {}, delegation, materialization, execution, cleanup, ...rest } = spec;
  const { workloadType = 'deployment', servicePorts = [], resources } = agent;
  return {
    mode,
    ...rest,
    agent: {
      deploymentMethod: 'image' as const,
      protocol: PROTOCOLS[workloadType][0],
      envVars: [],
      skills: [],
      acpPath: '/acp',
      ...agent,
      workloadType,
      servicePorts: servicePorts.length > 0 ? servicePorts.map((port) => ({ ...PORT, ...port })) : [PORT],
      resources: {
        requests: { cpu: '100m', memory: '256Mi', ...resources?.requests },
        limits: {
          cpu: atLeast(resources?.requests?.cpu, '500m'),
          memory: atLeast(resources?.requests?.memory, '1Gi'),
          ...resources?.limits,
        },
      },
    },
    delegation: {
      requestedCapabilities: [],
      requestedCredentials: [],
      requestedEgress: [],
      workspaceAccess: 'none' as const,
      strict: false,
      ...delegation,
    },
    materialization: {
      createRoute: false,
      authBridgeEnabled: false,
      spireEnabled: false,
      outboundRoutes: [],
      ...materialization,
      persistentStorage: { enabled: false, size: '1Gi', ...materialization?.persistentStorage },
    },
    execution: {
      mode: 'wait' as const,
      timeoutSeconds: 900,
      resultSizeLimitBytes: 65_536,
      retries: 0,
      sensitive: false,
      ...execution,
    },
    cleanup: {
      policy: mode === 'subagent' ? ('deleteOnCompletion' as const) : ('retain' as const),
      ...cleanup,
    },
  };
}

export type FilledSpec = ReturnType<typeof withDefaults>;

/** A subagent is always given its task; a standalone agent only if it says how. */
export const isInvoked = ({ mode, task, execution }: RequestSpec): boolean =>
  task !== undefined && (mode === 'subagent' || execution !== undefined);
