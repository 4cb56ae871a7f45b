# Give a Secret to one reviewed build of one image, whoever asks. To release a new build, add its digest.
#
# Naming the image is not enough: a tag can be moved, and a command, a variable (NODE_OPTIONS, LD_PRELOAD) or a skill
# makes a trusted image run the requester's code. The task still steers the agent, so its hosts are limited too.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PlatformAgentPolicy
metadata:
  name: publisher-token
spec:
  match: namespaceObject.metadata.name == 'releases'
  variables:
    - name: reviewedBuild
      expression: >-
        image.registry == 'ghcr.io' && image.repository == 'example/publisher' &&
        image.digest in ['sha256:6c3c624b58dbbcd3c0dd82b4c53f04194d1247c6eebdaab7c610cf7d66709b3b']
    - name: unaltered
      expression: >-
        size(object.spec.agent.envVars) == 0 && size(object.spec.agent.skills) == 0 &&
        !has(object.spec.agent.command) && !has(object.spec.agent.args) && !has(object.spec.agent.execCommand)

  allow:
    - name: publish
      credentials: [npm-publish-token]
      egress: [packages.example.com]

  # As a deny rule, the tie holds even if another policy comes to allow the Secret, say by a wildcard.
  deny:
    - name: reviewed-build-only
      when: '!(variables.reviewedBuild && variables.unaltered)'
      credentials: [npm-publish-token]
      message: Only a reviewed build of the publisher, pinned by digest and run as it is, may hold this token.
    - name: nowhere-else
      when: "'npm-publish-token' in object.spec.delegation.requestedCredentials"
      egress: ['*']
      where: item != 'packages.example.com'
      message: An agent that asks for the publishing token reaches only the registry.
---
apiVersion: v1
kind: Namespace
metadata:
  name: releases
---
apiVersion: agent.rossoctl.dev/v1alpha1
kind: AgentPolicy
metadata:
  name: releases
  namespace: releases
spec:
  allow:
    - name: release-tools
      images: ['ghcr.io/example/*']
      credentials: [npm-publish-token]
      egress: [packages.example.com, api.github.com]
