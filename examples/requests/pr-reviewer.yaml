# A one-off task: a Job reviews a pull request, and its answer appears in status.result.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: DynamicAgentRequest
metadata:
  name: review-pr-42
  namespace: team1
spec:
  mode: subagent
  task:
    prompt: |
      Review PR #42 for security issues and summarize findings.
    context:
      inline: { repository: example/shop, pullRequest: 42 }
  agent:
    workloadType: job
    protocol: a2a
    image:
      containerImage: ghcr.io/example/security-reviewer:latest
    modelRef: default-coding-model
    skills: [security-review]
  delegation:
    requestedCapabilities: [github.pr.read, github.contents.read]
    requestedCredentials: [github-readonly-token]
    requestedEgress: [api.github.com]
    workspace: repo-shop
    workspaceAccess: readOnly
  execution:
    mode: wait
    timeoutSeconds: 900
    resultSizeLimitBytes: 65536
