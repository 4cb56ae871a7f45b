# Refused: a Deployment cannot be called over exec.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: DynamicAgentRequest
metadata:
  name: wrong-protocol
  namespace: team1
spec:
  agent:
    workloadType: deployment
    protocol: exec
    image:
      containerImage: ghcr.io/example/reviewer:2.0
