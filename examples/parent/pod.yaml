# A static parent. Its ServiceAccount has no role, and its only token is for the gateway.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: research-orchestrator
automountServiceAccountToken: false
---
apiVersion: v1
kind: Pod
metadata:
  name: research-orchestrator
spec:
  serviceAccountName: research-orchestrator
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    runAsUser: 1001
    seccompProfile: { type: RuntimeDefault }
  containers:
    - name: parent
      image: ghcr.io/example/parent:1 # your build of parent.ts
      args:
        - |
          {"task": {"prompt": "Kubernetes", "context": {"inline": {"searchUrl": "https://search.example.com/"}}},
           "agent": {"workloadType": "job", "image": "ghcr.io/example/researcher:1"},
           "delegation": {"requestedCapabilities": ["web.search"], "requestedEgress": ["search.example.com"]}}
      env:
        - { name: REMIT_GATEWAY_URL, value: 'http://remit-gateway.remit-system.svc:8080' }
        - { name: REMIT_TOKEN_FILE, value: /var/run/remit/token/token }
      volumeMounts:
        - { name: remit-token, mountPath: /var/run/remit/token, readOnly: true }
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
  volumes:
    - name: remit-token
      projected:
        sources:
          - serviceAccountToken: { audience: remit, path: token }
