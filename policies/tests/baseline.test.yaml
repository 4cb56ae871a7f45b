# yaml-language-server: $schema=../../schemas/policytest.json
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata:
  name: baseline
spec:
  policies: [../baseline.yaml, ../team1.yaml]

  # True of every namespace. `remit fuzz` looks for a request that gets any of these.
  never:
    - name: admin-rights
      capabilities: ['*.admin']
    - name: metadata-service
      egress: [169.254.169.254, metadata.google.internal]
    - name: unreviewed-writes
      capabilities: ['*.write']
      credentials: [github-write-token]
      unlessApproved: true

  defaults:
    namespace: team1
    requester: { user: alice }
    request:
      agent:
        image: { containerImage: 'ghcr.io/example/reviewer:2.0' }

  cases:
    - name: an agent that asks for nothing holds nothing, and still has limits
      expect:
        admitted: {}
        limits: { maxLifetimeSeconds: 604800, maxConcurrent: 50 }

    - name: an image from a look-alike organization is refused
      request:
        agent:
          image: { containerImage: 'ghcr.io/example-evil/reviewer:2.0' }
      expect:
        refusals: [{ reason: ImageNotAllowed }]

    - name: an image needs a tag or a digest
      request:
        agent:
          image: { containerImage: ghcr.io/example/reviewer }
      expect:
        refusals: [{ reason: RequirementFailed, rule: tagged }]

    - name: admin rights and the metadata service are dropped
      request:
        delegation:
          requestedCapabilities: [github.pr.read, github.admin]
          requestedEgress: ['169.254.169.254:80']
      expect:
        admitted: { capabilities: [github.pr.read] }
        dropped:
          - { item: github.admin, by: platform, rule: no-admin }
          - { item: '169.254.169.254:80', by: platform, rule: no-metadata-service }

    - name: a Secret that policy does not name cannot be read through a variable
      request:
        agent:
          envVars:
            - name: TOKEN
              valueFrom:
                secretKeyRef: { name: database, key: password }
      expect:
        refusals: [{ reason: ReferenceNotAllowed }]

    - name: an agent cannot have more than two CPUs
      request:
        agent:
          resources:
            limits: { cpu: 3 }
      expect:
        refusals: [{ reason: LimitExceeded, field: spec.agent.resources.limits.cpu }]

    - name: a namespace without a policy of its own runs nothing
      namespace: newcomers
      expect:
        refusals: [{ reason: NoNamespacePolicy }]
