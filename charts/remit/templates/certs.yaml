{{/*
Keys are made in the cluster and never by a template, so every rendering is the same and holds no secret.
*/}}
{{- define "remit.certs" -}}
{{- $id := list . "certs" -}}
backoffLimit: 6
activeDeadlineSeconds: {{ add 900 (mul 4 .Values.certs.settleSeconds) }}
template:
  metadata:
    {{- include "remit.podMetadata" $id | nindent 4 }}
  spec:
    {{- include "remit.pod" $id | nindent 4 }}
    restartPolicy: Never
    containers:
      - {{ include "remit.container" $id | indent 8 | trim }}
        args:
          - certs
          - --system-namespace={{ .Release.Namespace }}
          - --settle-seconds={{ .Values.certs.settleSeconds }}
{{- end }}

{{- $job := include "remit.certs" . -}}
# Not a hook: the pods that `--wait` waits for need what it makes. A Job cannot be changed, so each upgrade has its own.
apiVersion: batch/v1
kind: Job
metadata:
  name: remit-certs-{{ print .Release.Revision .Values.tls.mode $job | sha256sum | trunc 8 }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "remit.labels" (list . "certs") | nindent 4 }}
spec:
  {{- $job | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "remit.metadata" (list . "certs") | nindent 2 }}
spec:
  schedule: {{ quote .Values.certs.schedule }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      {{- $job | nindent 6 }}
