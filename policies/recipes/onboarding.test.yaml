# yaml-language-server: $schema=../../schemas/policytest.json
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata:
  name: onboarding
spec:
  policies: [../baseline.yaml, onboarding.yaml]

  never:
    - name: secrets-for-starters
      when: namespaceObject.metadata.labels[?'example.com/agents'].orValue('') == 'starter'
      credentials: ['*']
      workspaceAccess: readWrite

  defaults:
    namespace: new-team
    namespaceLabels: { example.com/agents: starter }
    requester: { user: nadia }
    request:
      agent:
        image: { containerImage: 'ghcr.io/example/summarizer:1.4' }

  cases:
    - name: the label is all that a namespace needs
      request:
        delegation: { requestedCapabilities: [web.search], requestedEgress: [en.wikipedia.org] }
      expect:
        admitted: { capabilities: [web.search], egress: [en.wikipedia.org] }
        limits: { maxConcurrent: 3, maxLifetimeSeconds: 86400 }

    - name: it gets neither the baseline's Secrets nor write access
      request:
        delegation:
          requestedCapabilities: [github.pr.write]
          requestedCredentials: [github-readonly-token]
          workspace: notes
          workspaceAccess: readWrite
      expect:
        admitted: { workspace: notes, workspaceAccess: readOnly }
        dropped:
          - { item: github-readonly-token, rule: no-secrets }
          - { item: github.pr.write, rule: read-only }
          - { item: readWrite, rule: read-only }

    - name: it gets no route
      request:
        materialization: { createRoute: true }
      expect:
        refusals: [{ reason: FeatureNotAllowed, rule: not-public }]

    - name: without the label, nothing runs
      namespaceLabels: {}
      expect:
        refusals: [{ reason: NoNamespacePolicy }]
