# A standalone agent that gets all it asks for.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: DynamicAgentRequest
metadata:
  name: summarizer
  namespace: team1
spec:
  agent:
    image:
      containerImage: ghcr.io/example/summarizer:1.4
  delegation:
    requestedCapabilities: [text.summarize, web.search]
    requestedEgress: [en.wikipedia.org]
