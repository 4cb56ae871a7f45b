# The platform tier: the most that any agent in the cluster may hold.
# A namespace's own policy can only narrow it. Copy this file, and change the registry, hosts and model route.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PlatformAgentPolicy
metadata:
  name: baseline
spec:
  allow:
    - name: trusted-images
      images: ['ghcr.io/example/*']
      imagePullSecrets: [registry-pull]

    - name: everyday-scope
      capabilities: ['github.*', 'web.*', 'text.*']
      egress: [api.github.com, '*.githubusercontent.com', '*.wikipedia.org']
      skills: ['*']
      models: [default-coding-model]
      workspaces: ['repo-*', notes]
      workspaceAccess: readWrite
      configMaps: ['*']
      features: [route]

    # Secrets are named one by one, so that a new Secret is closed to agents until someone decides otherwise.
    - name: shared-credentials
      credentials: [github-readonly-token, github-write-token]

    # A Secret named "alice.notes" is Alice's. The rest of the name has no dot, so "alice.b.notes" is not hers.
    - name: own-credentials
      when: requester.type == 'user'
      credentials: ['*']
      where: item.startsWith(requester.name + '.') && !item.substring(size(requester.name) + 1).contains('.')

  deny:
    - name: no-admin
      capabilities: ['*.admin']
      message: Admin rights are never delegated to an agent.

    - name: no-metadata-service
      egress: [169.254.0.0/16, metadata.google.internal]
      message: The cloud's metadata service hands out the node's credentials.

  require:
    - name: tagged
      expression: image.tag != '' || image.digest != ''
      message: Name a tag or a digest.

  approvals:
    - name: writes
      capabilities: ['*.write']
      credentials: [github-write-token]
      message: A second person confirms write access.

  limits:
    timeoutSeconds: 3600
    resultSizeLimitBytes: 65536
    cpu: '2'
    memory: 4Gi
    storage: 10Gi
    maxLifetimeSeconds: 604800 # a week
    maxConcurrent: 50

  modelRoutes:
    - name: default-coding-model
      baseUrl: https://llm.example.com/v1
      model: coder
      apiKeySecret: { name: llm, key: api-key }

  # An agent spawns only if both tiers name it. Its children get the default caps: three per session, one generation.
  spawns:
    - name: research
      parents: [research-orchestrator]
      pool:
        capabilities: ['web.*', 'text.*']
        egress: ['*.wikipedia.org']
        models: [default-coding-model]
      approval: { count: 0 } # safe without a person, since the pool only reads public data
