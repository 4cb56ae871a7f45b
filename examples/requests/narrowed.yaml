# Asks for too much. It runs with the part that both tiers allow, and kubectl warns about the rest.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: DynamicAgentRequest
metadata:
  name: eager-reviewer
  namespace: team1
spec:
  agent:
    image:
      containerImage: ghcr.io/example/reviewer:2.0
  delegation:
    requestedCapabilities: [github.pr.read, github.admin, github.pr.write]
    requestedEgress: [api.github.com, pastebin.com]
