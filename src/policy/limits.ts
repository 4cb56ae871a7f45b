import { refusal, type Ceiling, type Refusal } from '../api/decision.ts';
import type { Manifest } from '../api/manifest.ts';
import type { Limits } from '../api/policy.ts';
import { compareQuantities } from '../api/quantity.ts';
import type { RequestSpec } from '../api/request.ts';
import type { Policy } from './compile.ts';
import type { FilledSpec } from './defaults.ts';

type Amount = string | number;

/** The result is stored in the request, beside its spec and manifest, and etcd takes 1.5 MiB. */
const BUILT_IN: Limits = { resultSizeLimitBytes: 256 * 1024 };

const lower = <T extends Amount>(a: T, b: T | undefined): T =>
  b !== undefined && compareQuantities(b, a) < 0 ? b : a;

/** The lowest limit wins. A stated value above it is refused; a value left unstated takes its default, capped by it. */
export function applyLimits(
  stated: RequestSpec,
  spec: FilledSpec,
  policies: readonly Policy[],
  ceiling?: Ceiling,
): Pick<Manifest, 'requests' | 'limits'> & { refusals: Refusal[] } {
  const refusals: Refusal[] = [];
  const sources = [
    ...policies.map(({ tier, name, spec }) => ({ limits: spec.limits, source: `${tier} policy ${name}` })),
    { limits: BUILT_IN, source: 'Remit' },
    { limits: ceiling?.limits, source: 'its admission' },
  ];

  function lowest(key: keyof Limits) {
    let found: { limit: Amount; source: string } | undefined;
    for (const { limits, source } of sources) {
      const limit = limits?.[key];
      if (limit !== undefined && (!found || compareQuantities(limit, found.limit) < 0))
        found = { limit, source };
    }
    return found;
  }

  function settle(key: keyof Limits, field: string, value: Amount | undefined, fallback: Amount): Amount {
    const cap = lowest(key);
    if (value === undefined) return lower(fallback, cap?.limit);
    if (cap && compareQuantities(value, cap.limit) > 0) {
      refusals.push(
        refusal(
          'LimitExceeded',
          `spec.${field}`,
          `${value} is above the limit of ${cap.limit} set by ${cap.source}; lower it or leave it out`,
        ),
      );
    }
    return value;
  }

  /** An unstated request falls to the limit. */
  function compute(key: 'cpu' | 'memory') {
    const defaults = spec.agent.resources;
    const wanted = stated.agent?.resources?.requests?.[key];
    const request =
      wanted === undefined ? undefined : settle(key, `agent.resources.requests.${key}`, wanted, wanted);

    const limit = settle(
      key,
      `agent.resources.limits.${key}`,
      stated.agent?.resources?.limits?.[key],
      defaults.limits[key],
    );
    return { request: String(request ?? lower(defaults.requests[key], limit)), limit: String(limit) };
  }

  const execution = (key: 'timeoutSeconds' | 'resultSizeLimitBytes') =>
    Number(settle(key, `execution.${key}`, stated.execution?.[key], spec.execution[key]));

  const cpu = compute('cpu');
  const memory = compute('memory');
  const storage = spec.materialization.persistentStorage;
  const statedSize = stated.materialization?.persistentStorage?.size;
  return {
    requests: { cpu: cpu.request, memory: memory.request },
    limits: {
      cpu: cpu.limit,
      memory: memory.limit,
      storage: storage.enabled
        ? String(settle('storage', 'materialization.persistentStorage.size', statedSize, storage.size))
        : undefined,
      timeoutSeconds: execution('timeoutSeconds'),
      resultSizeLimitBytes: execution('resultSizeLimitBytes'),
      maxLifetimeSeconds: lowest('maxLifetimeSeconds')?.limit as number | undefined,
      maxConcurrent: lowest('maxConcurrent')?.limit as number | undefined,
    },
    refusals,
  };
}
