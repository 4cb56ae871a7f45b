# An orchestrator that hands work to subagents, which may split it once more.
# The editor is a Deployment of your own that runs as the ServiceAccount "editor". Both tiers must name it.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PlatformAgentPolicy
metadata:
  name: orchestrator
spec:
  match: namespaceObject.metadata.name == 'newsroom'
  allow:
    - name: cms
      capabilities: [cms.publish, cms.delete]
  # Children need no approval, so a person is asked only where it matters.
  approvals:
    - name: publishing
      capabilities: ['cms.*']
      approverGroups: [editors]
  spawns:
    - name: editor
      parents: [editor]
      approval: { count: 0 }
      # Every agent of the tree has these caps, so the tree can reach 4 + 4 × 4 = 20 agents. `remit lint` prints that.
      maxDepth: 2
      maxCreationsPerSession: 4
      maxConcurrent: 4
---
apiVersion: v1
kind: Namespace
metadata:
  name: newsroom
---
apiVersion: agent.rossoctl.dev/v1alpha1
kind: AgentPolicy
metadata:
  name: newsroom
  namespace: newsroom
spec:
  allow:
    - name: workers
      images: ['ghcr.io/example/*']
      capabilities: [web.search, text.summarize, cms.publish, cms.delete]
      egress: ['*.wikipedia.org']
      models: [default-coding-model]

  spawns:
    - name: editor
      parents: [editor]
      holds:
        capabilities: [web.search, text.summarize, cms.publish, cms.delete]
        egress: ['*.wikipedia.org']
        models: [default-coding-model]
      # The editor keeps cms.delete to itself. It passes on cms.publish only after a child has completed in this
      # session, and only one generation down.
      pool:
        capabilities: [web.search, text.summarize, cms.publish]
        egress: ['*.wikipedia.org']
        models: [default-coding-model]
        where: item != 'cms.publish' || (parent.depth == 0 && session.state.?drafted.orValue(false) == true)
      # A child counts as completed only if its result has this form. Remit then writes the state; no agent can.
      resultSchema:
        type: object
        required: [summary]
        properties:
          summary: { type: string, minLength: 1 }
      onComplete: [{ key: drafted, value: true }]
