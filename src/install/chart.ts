import { componentName } from '../api/names.ts';
import type { KubeObject } from '../api/resources.ts';
import { confinement } from './confinement.ts';
import { rbac } from './rbac.ts';
import { webhookConfigurations } from './webhooks.ts';

/** The chart's templates pass these files through `tpl`. */
const namespace = '{{.Release.Namespace}}';

/** What the chart shares with `remit dev`, by file name in charts/remit/generated. */
export const chartParts = (): Record<string, KubeObject[]> => ({
  rbac: [...rbac(namespace), ...confinement(namespace)],
  webhooks: webhookConfigurations(namespace, (path) => ({
    service: { namespace, name: componentName('webhook'), path, port: 443 },
  })),
});
