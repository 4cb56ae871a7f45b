# Refused: only an agent itself, or the gateway on its behalf, can name it as the parent.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: DynamicAgentRequest
metadata:
  name: forged-parent
  namespace: team1
spec:
  mode: subagent
  parent:
    agentRef: { name: research-orchestrator }
  task:
    prompt: Search the web.
  agent:
    workloadType: job
    image:
      containerImage: ghcr.io/example/researcher:1.0
