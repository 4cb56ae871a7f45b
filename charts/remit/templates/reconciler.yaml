{{- define "remit.reconciler" -}}
args:
  - --stamp-public-keys=/etc/remit/stamp-keys/jwks.json
  - --gateway-url=http://remit-gateway.{{ .Release.Namespace }}.svc:8080
  - --proxy-url=http://remit-gateway.{{ .Release.Namespace }}.svc:3128
  - --image-pull-policy={{ .Values.reconciler.agentImagePullPolicy }}
ports: []
volumes:
  stamp-keys:
    configMap: { name: remit-stamp-keys }
{{- end }}

{{- include "remit.server" (list . "reconciler" (include "remit.reconciler" . | fromYaml)) }}
