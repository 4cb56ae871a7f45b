# yaml-language-server: $schema=../../schemas/policytest.json
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata:
  name: team1
spec:
  policies: [../baseline.yaml, ../team1.yaml]

  never:
    - name: tokens-for-other-images
      when: object.metadata.namespace == 'team1' && !image.repository.endsWith('reviewer')
      credentials: ['*']
    - name: github-for-children
      when: object.metadata.namespace == 'team1' && parent != null
      capabilities: ['github.*']
      credentials: ['*']

  defaults:
    namespace: team1
    requester: { user: alice }
    request:
      mode: subagent
      task: { prompt: Review PR 42. }
      agent:
        image: { containerImage: 'ghcr.io/example/reviewer:2.0' }

  cases:
    - name: a reviewer gets the read-only token, and read access to its workspace
      request:
        agent: { modelRef: default-coding-model, skills: [security-review] }
        delegation:
          requestedCapabilities: [github.pr.read]
          requestedCredentials: [github-readonly-token]
          requestedEgress: [api.github.com]
          workspace: repo-shop
          workspaceAccess: readWrite
      expect:
        admitted:
          capabilities: [github.pr.read]
          credentials: [github-readonly-token]
          egress: [api.github.com]
          skills: [security-review]
          model: default-coding-model
          workspace: repo-shop
          workspaceAccess: readOnly
        dropped: [{ item: readWrite, by: namespace }]
        approvals: []

    - name: another image does not get the token
      request:
        agent:
          image: { containerImage: 'ghcr.io/example/summarizer:1.4' }
        delegation: { requestedCredentials: [github-readonly-token] }
      expect:
        admitted: {}
        dropped: [{ item: github-readonly-token, by: namespace }]

    - name: a maintainer's reviewer may write, once a second person agrees
      requester: { user: maria, groups: [maintainers] }
      request:
        delegation: &write
          requestedCapabilities: [github.pr.write]
          requestedCredentials: [github-write-token]
      expect:
        admitted: { capabilities: [github.pr.write], credentials: [github-write-token] }
        approvals: [{ policy: baseline, rule: writes, count: 1 }]

    - name: nobody else's may
      request: { delegation: *write }
      expect:
        admitted: {}

    - name: the orchestrator's child gets only what is in the pool
      requester: { serviceAccount: research-orchestrator }
      request:
        delegation: { requestedCapabilities: [web.search, github.issues.read] }
      expect:
        admitted: { capabilities: [web.search] }
        dropped: [{ item: github.issues.read, by: parent, rule: research }]
        approvals: []

    - name: the orchestrator has three children per session
      requester: { serviceAccount: research-orchestrator }
      spawned: { inSession: 3 }
      expect:
        refusals: [{ reason: SpawnLimitReached, message: maxCreationsPerSession }]

    - name: its children cannot spawn
      requester: { serviceAccount: research-orchestrator }
      parents: [{}]
      expect:
        refusals: [{ reason: SpawnNotAllowed, message: maxDepth is 1 }]

    - name: no other agent can spawn, in either tier
      parents: [{}]
      expect:
        refusals:
          - { reason: SpawnNotAllowed, message: platform tier }
          - { reason: SpawnNotAllowed, message: namespace tier }
