import { identityRef, type Items } from '../api/decision.ts';
import { digest } from '../api/digest.ts';
import { sortedSet } from '../api/lists.ts';
import { isReservedVariable, type Manifest } from '../api/manifest.ts';
import type { Feature } from '../api/policy.ts';
import { scopeOf } from '../scope/kinds.ts';
import { isInvoked, type FilledSpec } from './defaults.ts';
import { isRoutable } from './request-checks.ts';
import type { Situation } from './situation.ts';

type Settled = Pick<Manifest, 'requests' | 'limits' | 'network' | 'modelRoute'>;

const unlessEmpty = (words?: string[]) => (words?.length ? words : undefined);

export function buildManifest(
  situation: Pick<Situation, 'spec' | 'lineage' | 'launch' | 'parent' | 'sharesAccount'> & {
    metadata: { name: string; namespace: string };
  },
  spec: FilledSpec,
  admitted: Items,
  settled: Settled,
): Manifest {
  const { name, namespace } = situation.metadata;
  const { root, ancestors, session = '' } = situation.lineage;
  const { agent, task, execution, materialization } = spec;
  const { authBridgeMode, mtlsMode, spireEnabled, outboundRoutes } = materialization;
  const parent = ancestors.at(-1);
  const scope = scopeOf(admitted);
  return {
    name,
    namespace,
    requester: identityRef(parent ? { type: 'agent', namespace, name: parent.name } : root),
    parent: parent && { name: parent.name, session, run: parent.request?.name ?? session },
    launch: situation.launch,
    mode: spec.mode,
    workloadType: agent.workloadType,
    protocol: agent.protocol,
    framework: agent.framework,
    image: agent.image?.containerImage ?? '',
    imagePullSecret: admitted.imagePullSecrets[0],
    command: unlessEmpty(agent.command),
    args: unlessEmpty(agent.args),
    execCommand: unlessEmpty(agent.execCommand),
    acpPath: agent.acpPath,
    ports: agent.servicePorts,
    env: agent.envVars.filter((variable) => !isReservedVariable(variable.name, scope.model !== null)),
    sharedServiceAccount: situation.sharesAccount ? situation.parent?.serviceAccount : undefined,
    scope,
    features: [...admitted.features] as Feature[],
    configMaps: [...admitted.configMaps],
    audiences: [...admitted.audiences],
    createRoute: materialization.createRoute && isRoutable(spec),
    authBridge:
      materialization.authBridgeEnabled && agent.workloadType !== 'job'
        ? { authBridgeMode, mtlsMode, spireEnabled, outboundRoutes }
        : undefined,
    task: isInvoked(situation.spec)
      ? {
          hash: digest(task),
          configMaps: sortedSet(task?.context?.configMapRefs?.map((reference) => reference.name) ?? []),
          retries: execution.retries,
          sensitive: execution.sensitive,
        }
      : undefined,
    cleanup: spec.cleanup,
    ...settled,
  };
}
