# Let Argo CD, and nobody else, create the agents of a namespace. For Flux, name flux-system/kustomize-controller.
# The ServiceAccount also needs the ClusterRole remit-requester there.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PlatformAgentPolicy
metadata:
  name: gitops
spec:
  # Without this, a ServiceAccount counts as an agent, which creates only subagents, and only in its own namespace.
  workflows: [argocd/argocd-application-controller]

  # `workflows` holds in the whole cluster, whatever `match` says. The first rule below keeps Argo CD to its namespaces.
  match: requester.type == 'workflow' && requester.namespace == 'argocd'
  require:
    - name: managed-namespace
      expression: namespaceObject.metadata.labels[?'example.com/managed-by'].orValue('') == 'gitops'
      message: Argo CD creates agents only in namespaces labelled example.com/managed-by=gitops.
    - name: pinned
      expression: image.digest != ''
      message: Pin the image by digest, so that the commit says what runs.
    - name: strict
      expression: object.spec.delegation.strict
      message: Set delegation.strict, since nobody reads a sync's warnings about dropped items.
---
apiVersion: v1
kind: Namespace
metadata:
  name: production
  labels:
    example.com/managed-by: gitops
---
apiVersion: agent.rossoctl.dev/v1alpha1
kind: AgentPolicy
metadata:
  name: production
  namespace: production
spec:
  require:
    - name: from-git
      expression: requester.type == 'workflow' && requester.namespace == 'argocd'
      message: Agents here come from Git. Open a pull request.
  allow:
    - name: services
      images: ['ghcr.io/example/*']
      capabilities: [text.summarize, 'github.*.read']
      egress: [api.github.com]
      models: [default-coding-model]
      features: [route]
