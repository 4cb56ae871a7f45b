import type { Ceiling, Dropped, Items, Kind } from '../api/decision.ts';
import { digest } from '../api/digest.ts';
import type { ModelRoute } from '../api/policy.ts';
import { hostOfUrl } from '../scope/hosts.ts';
import { scopeItems } from '../scope/kinds.ts';
import type { Tier } from './compile.ts';
import type { Evaluation } from './evaluation.ts';

export type Objection = Pick<Dropped, 'policy' | 'rule' | 'message'>;

/** One term of the intersection. An item is admitted when no judge objects to it. */
export interface Judge {
  by: Dropped['by'];
  objection(kind: Kind, item: string): Objection | undefined;
}

export const unnamed = (message: string): Objection => ({ policy: null, rule: null, message });

/** A tier allows an item when some `allow` rule covers it and no `deny` rule does. */
export function tierJudge(tier: Tier, applicable: readonly Evaluation[]): Judge {
  return {
    by: tier,
    objection(kind, item) {
      let denial: Objection | undefined;
      let allowed = false;
      // Every rule is asked, so that whether a failing expression is noticed never depends on the others.
      for (const evaluation of applicable) {
        for (const rule of evaluation.allow) allowed = evaluation.covers(rule, kind, item) || allowed;
        for (const rule of evaluation.deny) {
          if (!evaluation.covers(rule, kind, item)) continue;
          denial ??= {
            policy: evaluation.policy.name,
            rule: rule.name,
            message: rule.source.message ?? 'denied by this rule',
          };
        }
      }
      if (denial ?? allowed) return denial;
      const names = applicable.slice(0, 3).map(({ policy }) => policy.name);
      return unnamed(
        `no allow rule of ${names.join(', ')}${applicable.length > 3 ? ' or the others' : ''} covers it`,
      );
    },
  };
}

/** The route of that name, or why there is none. */
export function modelRoute(platform: readonly Evaluation[], name: string): ModelRoute | string {
  const [route, ...others] = platform.flatMap(
    ({ policy }) => policy.spec.modelRoutes?.find((each) => each.name === name) ?? [],
  );
  if (!route) return 'no platform policy defines it under modelRoutes';
  return others.every((other) => digest(other) === digest(route))
    ? route
    : 'platform policies define it in different ways';
}

/** What a route gives a pod, and no rule is asked about. */
export const reachOf = ({ baseUrl, apiKeySecret: secret }: ModelRoute): string =>
  `${hostOfUrl(baseUrl) ?? ''}${secret ? ` ${secret.name}/${secret.key}` : ''}`;

/** A model is of no use without its route, and an agent keeps the route that it was admitted with. */
export function routeJudge(platform: readonly Evaluation[], ceiling?: Ceiling): Judge {
  return {
    by: 'platform',
    objection(kind, item) {
      if (kind !== 'model') return undefined;
      const route = modelRoute(platform, item);
      if (typeof route === 'string') return unnamed(route);
      const moved = ceiling?.route !== undefined && ceiling.route !== reachOf(route);
      return moved ? unnamed('its route now has another host or Secret') : undefined;
    },
  };
}

/** The other kinds need no ceiling: a request gets all of them or is refused, and its spec cannot change. */
export function ceilingJudge({ scope, features }: Ceiling): Judge {
  const admitted: Partial<Items> = { features, ...scopeItems(scope) };
  return {
    by: 'admission',
    objection: (kind, item) =>
      admitted[kind]?.includes(item) === false
        ? unnamed('it was not admitted when the request was created')
        : undefined,
  };
}
