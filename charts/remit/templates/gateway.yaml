{{- define "remit.gateway" -}}
args:
  - --port=8080
  - --proxy-port=3128
  - --token-keys=/etc/remit/token-keys/jwks.json
  - --issuer=http://remit-gateway.{{ .Release.Namespace }}.svc:8080
  {{- range .Values.gateway.clusterRanges }}
  - {{ print "--cluster-range=" . | quote }}
  {{- end }}
# Agents' NetworkPolicies name these ports, so the Service's must be the pods'.
ports:
  - { name: http, port: 8080 }
  - { name: proxy, port: 3128 }
volumes:
  token-keys:
    secret: { secretName: remit-token-keys }
{{- end }}

{{- include "remit.server" (list . "gateway" (include "remit.gateway" . | fromYaml)) }}
