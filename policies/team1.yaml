# A team that reviews pull requests and runs a research orchestrator.
apiVersion: v1
kind: Namespace
metadata:
  name: team1
---
apiVersion: agent.rossoctl.dev/v1alpha1
kind: AgentPolicy
metadata:
  name: team1
  namespace: team1
spec:
  variables:
    - name: reviewerImage
      expression: image.repository in ['example/reviewer', 'example/security-reviewer']

  allow:
    - name: team-images
      images: ['ghcr.io/example/*']

    - name: everyone
      capabilities: [web.search, text.summarize, 'github.*.read']
      egress: [api.github.com, '*.wikipedia.org']
      skills: [security-review, summarizer]
      models: [default-coding-model]
      workspaces: ['repo-*']
      workspaceAccess: readOnly

    # The lists of a rule are independent of each other: `when` is what ties the token to these images.
    - name: review
      when: variables.reviewerImage
      credentials: [github-readonly-token]

    # The platform makes this wait for a second person.
    - name: maintainers-comment
      when: variables.reviewerImage && 'maintainers' in requester.groups
      capabilities: [github.pr.write]
      credentials: [github-write-token]

  limits:
    timeoutSeconds: 1800

  spawns:
    - name: research
      parents: [research-orchestrator]
      # What the orchestrator itself holds, and the part of it that a child can be given.
      holds:
        capabilities: [web.search, text.summarize, github.issues.read]
        egress: ['*.wikipedia.org', api.github.com]
        models: [default-coding-model]
      pool:
        capabilities: [web.search, text.summarize]
        egress: ['*.wikipedia.org']
        models: [default-coding-model]
