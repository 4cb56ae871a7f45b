image:
  # No image is published: build the Dockerfile, and load or push it.
  repository: remit
  # The chart's appVersion, if empty.
  tag: ''
  # sha256:…, which wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

crds:
  # They are upgraded with the chart, and kept when it is uninstalled.
  install: true

# The webhook's serving certificate. See webhook-certs/README.md.
tls:
  # self: Remit makes and renews it. certManager: cert-manager does. secret: you do.
  mode: self
  certManager:
    # Such as {kind: ClusterIssuer, name: internal-ca}. If empty, the chart makes an authority of its own.
    issuerRef: {}
  secret:
    # A kubernetes.io/tls Secret for remit-webhook.NAMESPACE.svc.
    name: ''
    # The PEM of its authority.
    ca: ''

# The Job that makes the signing keys and, with tls.mode self, the certificate.
certs:
  schedule: '17 * * * *'
  # Longer than your kubelets take to refresh a mounted Secret.
  settleSeconds: 180
  resources:
    requests: { cpu: 50m, memory: 96Mi }
    limits: { memory: 256Mi }

webhook:
  replicas: 2
  # The PEM of an authority. If set, only callers with a client certificate from it may connect.
  clientCA: ''
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 512Mi }
  # Flags of `remit webhook`. They win over the chart's.
  extraArgs: []
  extraEnv: []
  # Volume sources by name, each mounted at /etc/remit/NAME. For example: {corp-ca: {configMap: {name: corp-ca}}}
  extraVolumes: {}

reconciler:
  # One is the leader. Another only shortens a failover.
  replicas: 1
  # Of agents' pods.
  agentImagePullPolicy: IfNotPresent
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }
  extraArgs: []
  extraEnv: []
  extraVolumes: {}

gateway:
  replicas: 2
  # The ranges of pods, Services and nodes that are not private. The egress proxy keeps them closed, as it does private
  # ones. The default is where GKE puts Services.
  clusterRanges: [34.118.224.0/20]
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 512Mi }
  extraArgs: []
  extraEnv: []
  extraVolumes: {}

logLevel: info
# '::' on an IPv6 cluster.
listenAddress: 0.0.0.0
# How long a terminating pod goes on serving, while the cluster stops sending it traffic.
drainSeconds: 5

# These apply to all of Remit's pods.
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ''
# null where the platform assigns users, as OpenShift does.
runAsUser: 65532

# Both need the Prometheus operator.
monitoring:
  serviceMonitor: false
  alerts: false
  # The labels that your Prometheus selects them by.
  labels: {}
