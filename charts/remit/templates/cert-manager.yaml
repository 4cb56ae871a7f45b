{{- if eq .Values.tls.mode "certManager" }}
{{- $issuer := .Values.tls.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" "remit-ca" }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "remit.metadata" (list . "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "remit.metadata" (list . "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: remit-ca
  secretName: remit-ca
  duration: 87600h
  # With the same key, a renewed authority still vouches for the certificate that the pods hold.
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Never }
  issuerRef: { kind: Issuer, name: remit-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "remit.metadata" (list . "ca") | nindent 2 }}
spec:
  ca: { secretName: remit-ca }
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "remit.metadata" (list . "webhook") | nindent 2 }}
spec:
  secretName: remit-webhook-tls
  dnsNames: [remit-webhook.{{ .Release.Namespace }}.svc]
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef: {{ toJson $issuer }}
{{- end }}
