# yaml-language-server: $schema=../../schemas/policytest.json
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PolicyTest
metadata:
  name: gitops
spec:
  policies: [../baseline.yaml, ../team1.yaml, gitops.yaml]

  never:
    - name: by-hand
      when: object.metadata.namespace == 'production' && requester.type != 'workflow'
      images: ['*']
    - name: argo-elsewhere
      when: requester.namespace == 'argocd' && !('example.com/managed-by' in namespaceObject.metadata.labels)
      images: ['*']

  defaults:
    namespace: production
    requester: { serviceAccount: argocd/argocd-application-controller }
    request:
      agent:
        image:
          containerImage: ghcr.io/example/summarizer@sha256:6c3c624b58dbbcd3c0dd82b4c53f04194d1247c6eebdaab7c610cf7d66709b3b
      delegation: { strict: true, requestedCapabilities: [text.summarize] }

  cases:
    - name: Argo CD creates a pinned agent
      expect:
        admitted: { capabilities: [text.summarize] }

    - name: a sync fails, instead of running an agent with less than Git says
      request:
        delegation: { requestedCapabilities: [text.summarize, web.search] }
      expect:
        refusals: [{ reason: ScopeNarrowed, message: web.search }]

    - name: a tag and a lenient request are refused
      request:
        agent:
          image: { containerImage: 'ghcr.io/example/summarizer:1.4' }
        delegation: { strict: null }
      expect:
        refusals:
          - { reason: RequirementFailed, rule: pinned }
          - { reason: RequirementFailed, rule: strict }

    - name: a person cannot create the same agent by hand
      requester: { user: alice }
      expect:
        refusals: [{ reason: RequirementFailed, rule: from-git }]

    - name: Argo CD cannot create agents in a team's namespace
      namespace: team1
      expect:
        refusals: [{ reason: RequirementFailed, rule: managed-namespace }]
