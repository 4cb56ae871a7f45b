{{/* The labels of a component's objects. Takes (list $ COMPONENT). */}}
{{- define "remit.labels" -}}
{{- $ := index . 0 -}}
app.kubernetes.io/name: remit-{{ index . 1 }}
app.kubernetes.io/part-of: remit
app.kubernetes.io/instance: {{ $.Release.Name | quote }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
{{- end }}

{{/* Takes (list $ COMPONENT). Names are fixed: a cluster has one Remit, whose parts know each other by name. */}}
{{- define "remit.metadata" -}}
name: remit-{{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- include "remit.labels" . | nindent 2 }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "remit.podMetadata" -}}
{{- $ := index . 0 -}}
labels:
  {{- merge (include "remit.labels" . | fromYaml) $.Values.podLabels | toYaml | nindent 2 }}
{{- with $.Values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* What all pod specs share. Takes (list $ COMPONENT). */}}
{{- define "remit.pod" -}}
{{- $ := index . 0 -}}
serviceAccountName: remit-{{ index . 1 }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- with $.Values.runAsUser }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  {{- end }}
  seccompProfile: { type: RuntimeDefault }
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What all containers share. Takes (list $ COMPONENT). */}}
{{- define "remit.container" -}}
{{- $ := index . 0 -}}
{{- $image := $.Values.image -}}
name: {{ index . 1 }}
{{- if $image.digest }}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else }}
image: {{ printf "%s:%s" $image.repository ($image.tag | default $.Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- (get $.Values (index . 1)).resources | toYaml | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}
