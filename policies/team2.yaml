# A cautious team: small agents that summarize text, with no network and only their requester's own Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: team2
---
apiVersion: agent.rossoctl.dev/v1alpha1
kind: AgentPolicy
metadata:
  name: team2
  namespace: team2
spec:
  allow:
    - name: summarizers
      images: [ghcr.io/example/summarizer]
      capabilities: [text.summarize]
      skills: [summarizer]
      models: [default-coding-model]

    - name: own-credentials
      credentials: ['*']
      where: item.startsWith(requester.name + '.')

  require:
    - name: owner
      expression: "'owner' in object.metadata.labels"
      message: Add an owner label, so that we know whom to ask about this agent.

  limits:
    cpu: 500m
    memory: 512Mi
    maxConcurrent: 5
