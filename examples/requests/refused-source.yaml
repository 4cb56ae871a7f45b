# Refused: Remit runs images, and does not build them.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: DynamicAgentRequest
metadata:
  name: from-source
  namespace: team1
spec:
  agent:
    deploymentMethod: source
    source:
      gitUrl: https://github.com/example/reviewer
