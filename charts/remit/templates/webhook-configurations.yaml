{{- $tls := .Values.tls }}
{{- range (tpl (.Files.Get "generated/webhooks.yaml") . | fromYaml).items }}
{{- if eq $tls.mode "self" }}
{{- $_ := set .metadata "annotations" (dict "rossoctl.io/certificates-from" $.Release.Namespace) }}
{{- else if eq $tls.mode "certManager" }}
{{- $_ := set .metadata "annotations" (dict "cert-manager.io/inject-ca-from" (print $.Release.Namespace "/remit-webhook")) }}
{{- else }}
{{- range .webhooks }}
{{- $_ := set .clientConfig "caBundle" (b64enc $tls.secret.ca) }}
{{- end }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
