# yaml-language-server: $schema=../../schemas/policytest.json
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata:
  name: orchestrator
spec:
  policies: [../baseline.yaml, orchestrator.yaml]

  never:
    - name: delete-for-children
      when: parent != null
      capabilities: [cms.delete]
    - name: publish-for-grandchildren
      when: parent != null && parent.depth > 0
      capabilities: [cms.publish]
    - name: unseen-publishing
      capabilities: ['cms.*']
      unlessApproved: true

  defaults:
    namespace: newsroom
    requester: { serviceAccount: editor }
    request:
      mode: subagent
      task: { prompt: Write about the harbour. }
      agent:
        workloadType: job
        image: { containerImage: 'ghcr.io/example/writer:1.0' }
      delegation:
        requestedCapabilities: [web.search, cms.publish, cms.delete]

  cases:
    - name: the first child can research, with no approval, but not publish
      expect:
        admitted: { capabilities: [web.search] }
        dropped: [{ item: cms.publish, by: parent }, { item: cms.delete, by: parent }]
        approvals: []

    - name: after a draft, a child can publish, once an editor agrees
      sessionState: { drafted: true }
      expect:
        admitted: { capabilities: [web.search, cms.publish] }
        approvals: [{ rule: publishing, approverGroups: [editors] }]

    - name: a grandchild holds no more than its parent, and never publishes
      parents:
        - sessionState: { drafted: true }
      sessionState: { drafted: true }
      request:
        delegation: { requestedCapabilities: [web.search, text.summarize, cms.publish] }
      expect:
        admitted: { capabilities: [web.search] }
        dropped:
          - { item: text.summarize, by: parent, message: does not hold it }
          - { item: cms.publish, by: parent, message: pool }

    - name: there is no third generation
      parents: [{}, {}]
      expect:
        refusals: [{ reason: SpawnNotAllowed, message: maxDepth is 2 }]

    - name: a fifth child at once is refused
      spawned: { running: 4 }
      expect:
        refusals: [{ reason: SpawnLimitReached, message: maxConcurrent }]
