{{- $tls := .Values.tls }}
{{- /* Stated in every mode: left out, it could survive a change of mode under another field manager. */}}
{{- $annotations := dict "rossoctl.io/certificates-from" (eq $tls.mode "self" | ternary .Release.Namespace "") }}
{{- if eq $tls.mode "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (print .Release.Namespace "/remit-webhook") }}
{{- end }}
{{- range (tpl (.Files.Get "generated/webhooks.yaml") . | fromYaml).items }}
{{- $_ := set .metadata "annotations" $annotations }}
{{- if eq $tls.mode "secret" }}
{{- range .webhooks }}
{{- $_ := set .clientConfig "caBundle" (b64enc $tls.secret.ca) }}
{{- end }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
