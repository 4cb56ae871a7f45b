{{- define "remit.webhook" -}}
args:
  - --port=8443
  - --tls-cert=/etc/remit/tls/tls.crt
  - --tls-key=/etc/remit/tls/tls.key
  - --stamp-keys=/etc/remit/stamp-keys/jwks.json
  {{- if .Values.webhook.clientCA }}
  - --client-ca=/etc/remit/client-ca/ca.crt
  {{- end }}
ports:
  - { name: https, port: 8443, servicePort: 443 }
volumes:
  tls:
    secret:
      secretName: {{ eq .Values.tls.mode "secret" | ternary .Values.tls.secret.name "remit-webhook-tls" | quote }}
  stamp-keys:
    secret: { secretName: remit-stamp-keys }
  {{- if .Values.webhook.clientCA }}
  client-ca:
    configMap: { name: remit-webhook }
  {{- end }}
{{- end }}

{{- include "remit.server" (list . "webhook" (include "remit.webhook" . | fromYaml)) }}
{{- with .Values.webhook.clientCA }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "remit.metadata" (list $ "webhook") | nindent 2 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
