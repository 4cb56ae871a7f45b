# Helm values: cert-manager issues the webhook's certificate, and its CA injector keeps caBundle.
tls:
  mode: certManager
  certManager:
    # Leave this out, and the chart makes a self-signed authority for the webhook alone.
    # The issuer must put ca.crt in the Secret, as CA and Vault issuers do and ACME ones do not.
    issuerRef:
      kind: ClusterIssuer
      name: internal-ca
