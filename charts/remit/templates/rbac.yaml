{{- range (tpl (.Files.Get "generated/rbac.yaml") . | fromYaml).items }}
---
{{ toYaml . }}
{{- end }}
