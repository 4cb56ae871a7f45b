{{- /* Templates, since Helm never upgrades what is in crds/. Deleting one would delete every request or policy. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "generated/crds/*.yaml" }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ merge ($.Files.Get $path | fromYaml) $keep | toYaml }}
{{- end }}
{{- end }}
