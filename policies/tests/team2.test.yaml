# yaml-language-server: $schema=../../schemas/policytest.json
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata:
  name: team2
spec:
  policies: [../baseline.yaml, ../team2.yaml]

  never:
    - name: network
      when: object.metadata.namespace == 'team2'
      egress: ['*']
    - name: secrets-of-others
      when: object.metadata.namespace == 'team2'
      credentials: ['*']
      where: "!item.startsWith(requester.name + '.')"

  defaults:
    namespace: team2
    requester: { user: alice }
    metadata:
      labels: { owner: alice }
    request:
      agent:
        image: { containerImage: 'ghcr.io/example/summarizer:1.4' }

  cases:
    - name: a summarizer is small and has no network
      request:
        delegation:
          requestedCapabilities: [text.summarize, web.search]
          requestedEgress: [en.wikipedia.org]
      expect:
        admitted: { capabilities: [text.summarize] }
        limits: { cpu: 500m, memory: 512Mi, maxConcurrent: 5 }

    - name: Alice gets her own Secret, and not Bob's or that of the user alice.b
      request:
        delegation: { requestedCredentials: [alice.notes, bob.notes, alice.b.notes] }
      expect:
        admitted: { credentials: [alice.notes] }
        dropped: [{ item: bob.notes }, { item: alice.b.notes, by: platform }]

    - name: a request needs an owner
      metadata: {}
      expect:
        refusals: [{ reason: RequirementFailed, policy: team2, rule: owner }]

    - name: no other image runs
      request:
        agent:
          image: { containerImage: 'ghcr.io/example/reviewer:2.0' }
      expect:
        refusals: [{ reason: ImageNotAllowed }]
