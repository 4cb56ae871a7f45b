{{- $labels := merge (dict "app.kubernetes.io/part-of" "remit") .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: remit
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: { app.kubernetes.io/part-of: remit }
  endpoints:
    - { port: health, path: /metrics }
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: remit
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
