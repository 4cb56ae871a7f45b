{{/*
A server's Deployment, Service and disruption budget. Takes (list $ COMPONENT SERVER), where SERVER has:
  args     its own flags
  ports    name, port and, if it differs, servicePort
  volumes  sources by name, each mounted at /etc/remit/NAME
*/}}
{{- define "remit.server" -}}
{{- $ := index . 0 -}}
{{- $component := index . 1 -}}
{{- $server := index . 2 -}}
{{- $values := get $.Values $component -}}
{{- $id := list $ $component -}}
{{- $selector := printf "{ app.kubernetes.io/name: remit-%s }" $component -}}
{{- $ports := append $server.ports (dict "name" "health" "port" 8081) -}}
{{- $volumes := merge $server.volumes $values.extraVolumes -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "remit.metadata" $id | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{ $selector }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      {{- include "remit.podMetadata" $id | nindent 6 }}
    spec:
      {{- include "remit.pod" $id | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 25 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{ $selector }}
        {{- end }}
      containers:
        - {{ include "remit.container" $id | indent 10 | trim }}
          args:
            - {{ $component }}
            - {{ print "--host=" $.Values.listenAddress | quote }}
            - --health-port=8081
            - --system-namespace={{ $.Release.Namespace }}
            - --log-level={{ $.Values.logLevel }}
            - --drain-seconds={{ $.Values.drainSeconds }}
            {{- range concat $server.args $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $values.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            {{- range $ports }}
            - { name: {{ .name }}, containerPort: {{ .port }} }
            {{- end }}
          # Liveness ignores the caches: a restart does not bring an API server back.
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 9
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 2
            timeoutSeconds: 3
          volumeMounts:
            {{- range $name, $_ := $volumes }}
            - { name: {{ $name }}, mountPath: /etc/remit/{{ $name }}, readOnly: true }
            {{- end }}
      volumes:
        {{- range $name, $source := $volumes }}
        - {{ merge (dict "name" $name) $source | toJson }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "remit.metadata" $id | nindent 2 }}
spec:
  selector: {{ $selector }}
  ports:
    {{- range $ports }}
    - { name: {{ .name }}, port: {{ .servicePort | default .port }}, targetPort: {{ .name }} }
    {{- end }}
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "remit.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ $selector }}
{{- end }}
{{- end }}
