# Onboard many namespaces with one label each, and no AgentPolicy:
#
#   kubectl label namespace NAME example.com/agents=starter
#
# Such a namespace gets what the platform allows, which is baseline.yaml less what is denied here. A team that later
# writes an AgentPolicy narrows that further. Only people who may edit Namespaces can opt one in.
apiVersion: agent.rossoctl.dev/v1alpha1
kind: PlatformAgentPolicy
metadata:
  name: onboarding
spec:
  # Indexing a missing label fails, and a failing match refuses every request in the cluster. Hence [?…].
  match: namespaceObject.metadata.labels[?'example.com/agents'].orValue('') == 'starter'
  namespacePolicy: optional

  # The allow rules of a tier add up, so only a deny rule takes away what the baseline gives.
  deny:
    - name: no-secrets
      credentials: ['*']
      message: Starter namespaces hold no Secrets. Ask the platform team for a policy of your own.
    - name: read-only
      capabilities: ['*.write']
      workspaceAccess: readWrite
      message: Agents in starter namespaces only read.
    - name: not-public
      features: [route]
      message: Agents in starter namespaces are not exposed outside the cluster.

  limits:
    cpu: 500m
    memory: 1Gi
    maxConcurrent: 3
    maxLifetimeSeconds: 86400 # a day, so that forgotten experiments end
