import type { Metadata } from '../api/resources.ts';
import { PATH, RESTRICTED } from './layout.ts';
import { TYPE_LABEL } from './metadata.ts';
import { type Agent, type Failure, failure } from './plan.ts';
import type { Container } from './pod-types.ts';
import { literals, proxyVariables, verbatim } from './variables.ts';
import type { Mount } from './volumes.ts';

export interface Skills {
  mounts: Mount[];
  fetchers: Container[];
}

/** Rossoctl's own scripts install their tools as root, from mirrors that nobody admitted. This one needs neither. */
const FETCH = `set -euo pipefail
cd "$TARGET_DIR"
download() {
  if command -v curl >/dev/null; then curl -fsSL --retry 2 --max-time 120 "$1"; else wget -qO- "$1"; fi |
    head -c 52428800 >.archive
}
if [ "$REGISTRY_TYPE" = skillberry ]; then
  download "\${REGISTRY_URL%/}/skills/$SKILL_NAME/export-anthropic"
  mkdir -p .unpacked
  unzip -oq .archive -d .unpacked
  cp -R .unpacked/*/. .
else
  download "$REGISTRY_URL"
  tar -xzf .archive
fi
rm -rf .archive .unpacked`;

const isExternal = ({ labels }: Metadata) => labels?.['rossoctl.io/source'] === 'external';
const registryUrl = ({ annotations }: Metadata) => annotations?.['rossoctl.io/registry-url'] ?? '';

function fault({ manifest }: Agent, skill: Metadata): Failure | undefined {
  const { name, labels } = skill;
  // Otherwise a policy that allows every skill would allow every ConfigMap.
  if (labels?.[TYPE_LABEL] !== 'skill') {
    return failure(
      'InvalidSkill',
      `ConfigMap ${name} is not a skill: it lacks the label ${TYPE_LABEL}=skill.`,
    );
  }
  if (!isExternal(skill)) return undefined;
  if (!manifest.features.includes('externalSkills')) {
    return failure(
      'FeatureNotAllowed',
      `Skill ${name} is external, and policy does not allow the feature externalSkills.`,
    );
  }
  return /^https?:\/\//.test(registryUrl(skill))
    ? undefined
    : failure('InvalidSkill', `Skill ${name} needs an http or https URL in rossoctl.io/registry-url.`);
}

function fetcher(agent: Agent, skill: Metadata, index: number, { volume, mountPath }: Mount): Container {
  const { name, labels = {}, annotations = {} } = skill;
  const { manifest, settings } = agent;
  return {
    name: `fetch-skill-${index}`,
    image: settings.skillFetcherImage,
    imagePullPolicy: settings.imagePullPolicy,
    command: ['sh', '-c', verbatim(FETCH)],
    env: [
      ...literals({
        REGISTRY_TYPE: labels['rossoctl.io/registry-type'] ?? 'generic',
        REGISTRY_URL: registryUrl(skill),
        SKILL_NAME: annotations['rossoctl.io/registry-skill-name'] ?? name,
        TARGET_DIR: mountPath,
      }),
      ...proxyVariables(agent),
    ],
    // An init container runs alone, so with the agent's amounts it adds nothing to the pod's.
    resources: {
      requests: manifest.requests,
      limits: { cpu: manifest.limits.cpu, memory: manifest.limits.memory },
    },
    securityContext: RESTRICTED,
    terminationMessagePolicy: 'FallbackToLogsOnError',
    volumeMounts: [{ name: volume.name, mountPath }],
  };
}

export function skillsOf(agent: Agent): Skills | Failure {
  const skills: Skills = { mounts: [], fetchers: [] };
  for (const [index, name] of agent.manifest.scope.skills.entries()) {
    const skill = agent.skills?.find((metadata) => metadata.name === name);
    if (!skill) {
      return failure(
        'SkillNotFound',
        `Skill ${name} has no ConfigMap in namespace ${agent.manifest.namespace}.`,
      );
    }
    const refused = fault(agent, skill);
    if (refused) return refused;

    const volume = isExternal(skill)
      ? { name: `skill-ext-${index}`, emptyDir: { sizeLimit: '256Mi' } }
      : { name: `skill-${index - skills.fetchers.length}`, configMap: { name } };
    const mount = { volume, mountPath: `${PATH.skills}/${name}`, readOnly: true };
    skills.mounts.push(mount);
    if (isExternal(skill)) skills.fetchers.push(fetcher(agent, skill, index, mount));
  }
  return skills;
}
